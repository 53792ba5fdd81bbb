"""Renders the comparison of two runs. Only the terminal shows users' values unasked."""
