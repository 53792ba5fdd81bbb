"""The web view: the HTML report's views, served live and read-only over a store."""

from agentdiff.app.source import Source
from agentdiff.app.web.app import application

__all__ = ["Source", "application"]
