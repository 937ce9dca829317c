"""Loopback mocks of each provider's published API. Like the real ones, they refuse a malformed conversation."""
