"""The terminal report: as much as fits one screen, worst first, or everything by task."""

from agentdiff.report.text.screen import HEIGHT, WIDTH, lines_of, render

__all__ = ["HEIGHT", "WIDTH", "lines_of", "render"]
