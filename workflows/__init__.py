"""Temporal workflows: thin, deterministic shells around `agent`."""
