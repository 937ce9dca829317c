"""The error that a person can put right."""


class SetupError(Exception):
    """One sentence that names the cause and the fix. It never holds a secret."""
