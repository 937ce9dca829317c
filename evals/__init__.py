"""Question suites and benchmarks."""
