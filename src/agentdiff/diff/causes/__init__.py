"""Explains a report: from the failures to a behaviour, then to what the model was given, then to the edit.

`behaviours` says what each of head's runs does that base's do not, `failures` finds those that go with the
new failures, `stories` joins those that the same runs show, and `ranking` makes causes of them.
`tracing_back` then reads one pair of runs for each cause, for its origins and their edits. All of it is
association, and none of it changes the verdict.
"""
