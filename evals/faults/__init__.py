"""Drives runs through replicas while their parts are killed, and checks what dbsleuth promises."""
