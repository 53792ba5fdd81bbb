"""Turns the tests that came out into findings: one for each cause, in words, with a stable id."""
