"""Runs one command and captures what its agent does, from its spans or through the proxy.

It knows nothing of checkouts or of a second ref, which are the rest of the runner's job.
"""
