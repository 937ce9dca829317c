"""What the API and the worker share: settings, the Temporal client, the step store and logs."""
