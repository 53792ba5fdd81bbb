"""Behaviour over many refs or days: a figure for each, and the places at which one changed for good.

`measures` lists what is read from each run, `cells` averages it by ref and task, `change_points` finds the
lasting changes in one series, and `build` joins them into a `result.History`.
"""
