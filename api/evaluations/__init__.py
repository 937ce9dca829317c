"""Evaluations and schedules, as the routes start and read them."""
