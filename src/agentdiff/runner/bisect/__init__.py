"""Runs the agent at whichever commit, or subset of a commit, `diff.bisect` asks for.

`reproducing` finds the change and shows that it is real. `commits` finds the commit. `inside` finds the edit,
among the parts that `patch` splits a commit into. `trials` makes every repeat, and `bisection` joins them.
"""
