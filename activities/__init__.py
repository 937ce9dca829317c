"""The effects: a model turn, a database reach, work on stored results."""
