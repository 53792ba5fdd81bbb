"""Explains findings: which runs show each one, and at which step they part from base."""
