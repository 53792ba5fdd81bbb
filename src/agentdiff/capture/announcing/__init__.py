"""Tells the proxy which task the agent's process is working on, and how that task ended.

This runs on the agent's own Python, which may be as old as 3.8 and have nothing of ours installed. The runner
links the package onto PYTHONPATH under another name. So it imports only the standard library, pytest and
its own modules, those by relative imports.
"""
