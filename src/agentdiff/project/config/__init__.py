"""`agentdiff.toml`: finding it, and checking its tables. Defaults for flags are applied by the CLI."""

from agentdiff.project.config.project import Project, current_project, using_project

__all__ = ["Project", "current_project", "using_project"]
