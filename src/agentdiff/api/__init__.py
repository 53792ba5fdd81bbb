"""Joins the other packages into whole operations, for Python programs, the command line and the web view.

The packages below it are given their settings. This is where the project's settings are handed to them.
"""
