"""The user's repository: its `agentdiff.toml`, its git history, and what a ref's name stands for.

Nothing here changes a working tree. This file imports nothing, because `git` and `measure` are also loaded
where only the standard library is installed.
"""
