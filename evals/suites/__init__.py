"""Question suites, and a measurement of the harness that runs them."""
