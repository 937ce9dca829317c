"""How runs are scored against a suite of cases. Nothing here reads a database, a file or a clock."""
