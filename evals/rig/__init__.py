"""The running product with a scripted model behind a real HTTP endpoint, for tests and benchmarks only."""
