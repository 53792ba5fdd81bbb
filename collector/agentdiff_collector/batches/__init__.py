"""Turns one request into what the store takes. It imports no server, so a second process can run it."""
