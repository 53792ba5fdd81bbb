"""Renders a comparison for the terminal, a pull request, a CI system or a browser. It decides nothing."""

from agentdiff.report.formats import Format, render

__all__ = ["Format", "render"]
