"""The HTML report: one file, with no script and nothing to fetch. The web view is built from its parts."""

from agentdiff.report.html.page import render

__all__ = ["render"]
