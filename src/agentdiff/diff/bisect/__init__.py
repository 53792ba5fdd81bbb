"""The arithmetic of `agentdiff bisect`: which version to run next, and which one brought a change.

`signal` turns the runs of one repeat into one score. `search` turns scores into a probability for each
commit. `minimize` uses the same search on the parts of one commit. Nothing here runs anything.
"""
