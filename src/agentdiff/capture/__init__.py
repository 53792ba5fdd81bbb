"""Code that runs in or beside the agent, to get its runs: recording, adapters and the suite's worker.

This file imports nothing, because the agent's environment may hold none of our dependencies.
"""
