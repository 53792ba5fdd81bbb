"""Runs the agent at whichever commit, or subset of a commit, `diff.bisect` asks for.

`reproducing` finds the change and shows that it is real. `commits` finds the commit. `inside` finds the edit,
among the parts that `patch` splits a commit into. `trials` makes every repeat, and `bisection` joins them.
"""

SEARCH_LABEL, CHECK_LABEL = TRIAL_LABELS = ("bisect", "bisect-check")
"""Repeats of picked tasks are stored under these labels, so that they stay out of their commits' figures."""
