"""`[[rules]]` in `agentdiff.toml`: things that no run may do."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.rules import Rule, SequenceMode
from agentdiff.project.config.file import ConfigFile

_Name = Annotated[str, Field(min_length=1)]
_Names = Annotated[list[_Name], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]

_BOUNDS = ("min", "max", "one_of", "pattern")
_ON_A_TOOL = ("max_calls", "min_calls", "after", "before", "argument", "called_with")
# Each key on the left means nothing without one of the keys on the right.
_NEEDS = {
    "same": ("after", "before"),
    "argument": _BOUNDS,
    "mode": ("sequence",),
    "tool": _ON_A_TOOL,
    **dict.fromkeys(_BOUNDS, ("argument",)),
    **dict.fromkeys(("after", "before", "called_with"), ("tool",)),
}


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: _Name
    tasks: _Names = []
    tool: _Name = "*"
    max_calls: NonNegativeInt | None = None
    min_calls: NonNegativeInt | None = None
    after: _Name | None = None
    before: _Name | None = None
    same: _Names = []
    argument: _Name | None = None
    min: float | None = None
    max: float | None = None
    one_of: list[Any] | None = None
    pattern: re.Pattern[str] | None = None
    called_with: dict[str, Any] | None = None
    sequence: _Names | None = None
    mode: SequenceMode = "subset"
    sql: _Name | None = None


def read_rules(config: ConfigFile) -> list[Rule]:
    given = config.content.get("rules", [])
    if isinstance(given, dict):
        raise AgentdiffError(f"{config.path}: write each rule under [[rules]], with two brackets")
    for number, table in enumerate(given if isinstance(given, list) else ()):
        for key in table.keys() - _Entry.model_fields.keys() if isinstance(table, dict) else ():
            raise config.unknown_key(f"rules.{number}.{key}", _Entry.model_fields)
    rules: dict[str, Rule] = {}
    for entry in config.table("rules", list[_Entry], []):
        if problem := "has the name of an earlier rule" if entry.name in rules else _problem(entry):
            raise AgentdiffError(f"{config.path}: the rule '{entry.name}' {problem}")
        pattern = entry.pattern.pattern if entry.pattern else None
        rules[entry.name] = Rule(**entry.model_dump(exclude={"pattern"}), pattern=pattern)
    return list(rules.values())


def _problem(entry: _Entry) -> str | None:
    keys = entry.model_fields_set
    if "sql" in keys and (others := keys - {"name", "tasks", "sql"}):
        return f"has both 'sql' and '{min(others)}'. Make them two rules."
    for key, needed in _NEEDS.items():
        if key in keys and keys.isdisjoint(needed):
            return f"has '{key}', which needs {'one of ' if needed[1:] else ''}{', '.join(needed)}"
    if keys.isdisjoint((*_ON_A_TOOL, "sequence", "sql")):
        return f"checks nothing. Give it one of {', '.join(_ON_A_TOOL)}, sequence or sql."
    for low, high in ((entry.min, entry.max), (entry.min_calls, entry.max_calls)):
        if low is not None and high is not None and low > high:
            return "has a minimum above its maximum"
    return None
