"""Runs an agent repeatedly at two refs, each in its own checkout, until there is a verdict."""
