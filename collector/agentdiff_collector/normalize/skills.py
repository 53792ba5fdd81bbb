"""Telling from a tool call that it loads a skill, since few senders say so outright."""

from typing import Any

from agentdiff_collector.normalize.values import first, label

_LOADERS = frozenset(
    {"Skill", "skill", "skills", "load_skill", "eve:load-skill", "activate_skill", "get_skill_instructions"}
)
_READERS = frozenset({"Read", "read", "read_file"})


def skill_of(tool: str | None, arguments: Any) -> str | None:
    if type(arguments) is not dict:
        return None
    if tool in _LOADERS:
        return label(first(arguments, ("skill", "skill_name", "name", "id", "command")))
    if tool in _READERS:
        *folders, file = str(first(arguments, ("file_path", "path"))).split("/")
        if folders and file == "SKILL.md":
            return folders[-1] or None
    return None
