"""`[[arguments]]` in `agentdiff.toml`: rules that ignore or normalize a tool's arguments."""

import re

from pydantic import BaseModel, ConfigDict

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.settings import ArgumentRule, Normalizer
from agentdiff.project.config.file import ConfigFile


class _Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str = "*"
    path: str = "*"
    ignore: bool = False
    normalize: list[Normalizer] = []
    round: int | None = None
    mask: re.Pattern[str] | None = None


def read_argument_rules(config: ConfigFile) -> list[ArgumentRule]:
    rules = config.table("arguments", list[_Rule], [])
    for number, rule in enumerate(rules):
        if not rule.model_fields_set - {"tool", "path"}:
            raise AgentdiffError(
                f"{config.path}: arguments.{number} does nothing. Give it ignore, normalize, round or mask"
            )
    fields = [rule.model_dump(mode="json") for rule in rules]
    return [ArgumentRule(**rule) for rule in fields]
