"""Compares dbsleuth with one plain prompt to the same local model."""
