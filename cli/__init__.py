"""Commands, terminal output and the embedded local stack."""
