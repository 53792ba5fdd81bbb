"""The web view: the HTML report's views, served live and read-only over a store."""

from agentdiff.web.app import application
from agentdiff.web.source import Source

__all__ = ["Source", "application"]
