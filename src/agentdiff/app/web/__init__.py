"""The web view: the HTML report's views, served live and read-only over a store."""

from agentdiff.app.web.app import application
from agentdiff.app.web.source import Source

__all__ = ["Source", "application"]
