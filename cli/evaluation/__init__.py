"""What `dbsleuth eval` and `dbsleuth schedule` are made of."""
