"""Renders a comparison of cohorts or of two runs for the terminal, a pull request, a CI system or a browser.

`formats.py` lists the renderers and decides whether they may show users' values. A renderer is given a view
of a finished comparison, and decides nothing about it.
"""

from agentdiff.report.formats import Format, render

__all__ = ["Format", "render"]
