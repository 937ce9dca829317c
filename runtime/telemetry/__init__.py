"""Metrics, traces and probes. Each module is imported only where its setting asks for it."""
