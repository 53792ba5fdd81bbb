"""A suite as read from its file: its hash, and which of its tasks are held out."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config.document import Document, Place, read_document
from agentdiff.runner.harnesses.suite.schema import SuiteFile, Task

DEFAULT_NAME = "suite.yaml"
SPLITS = ("dev", "holdout", "all")


@dataclass(frozen=True, kw_only=True)
class Suite:
    path: Path
    content: SuiteFile
    hash: str

    @property
    def name(self) -> str:
        return self.content.suite or self.path.stem

    def tasks(self, split: str) -> list[Task]:
        if split not in SPLITS:
            raise AgentdiffError(f"--split is one of {', '.join(SPLITS)}, not '{split}'")
        return [task for task in self.content.tasks if split in ("all", self._split_of(task))]

    def _split_of(self, task: Task) -> str:
        """It depends on the id alone, so adding a task never moves another."""
        draw = hashlib.sha256(f"{self.content.seed}:{task.id}".encode()).digest()[:4]
        return "holdout" if int.from_bytes(draw) / 0xFFFFFFFF < self.content.holdout_fraction else "dev"


def read_suite(path: Path) -> Suite:
    document = read_document(path)
    if not isinstance(document.content, dict):
        raise AgentdiffError(
            f"{path} is not a suite, which has a list of 'tasks'. `agentdiff init` writes one."
        )
    content = _with_texts_as_written(document, document.checked(SuiteFile, document.content))
    seen = set()
    for index, task in enumerate(content.tasks):
        if task.id in seen:
            raise document.error(("tasks", index, "id"), f"two tasks have the id '{task.id}'")
        seen.add(task.id)
        if task.workspace is not None and not (path.parent / task.workspace).is_dir():
            raise document.error(
                ("tasks", index, "workspace"), f"no directory '{task.workspace}' beside the suite"
            )
    return Suite(path=path, content=content, hash=_hash(document.content))


def _with_texts_as_written(document: Document, content: SuiteFile) -> SuiteFile:
    """To YAML, `value: 49.90` is 49.9 and `value: no` is False. The user meant the text."""
    places: list[Place] = [
        ("tasks", i, "checks", j, "value")
        for i, task in enumerate(document.content["tasks"])
        for j, check in enumerate(task.get("checks") or ())
        if not isinstance(check.get("value", ""), str)
    ]
    if not places:
        return content
    for (_, i, _, j, _), text in zip(places, document.as_written(places), strict=True):
        checks = content.tasks[int(i)].checks
        checks[int(j)] = checks[int(j)].model_copy(update={"value": text or checks[int(j)].value})
    return content


def _hash(content: Any) -> str:
    """tracediff's hash, so that results from either tool can be compared."""
    try:
        canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), default=_text)
    except TypeError:
        # Some mapping has keys that JSON cannot sort or write, such as dates.
        canonical = repr(content)
    return hashlib.sha256(canonical.encode()).hexdigest()[:12]


def _text(value: object) -> str:
    return str(sorted(value, key=str) if isinstance(value, set) else value)
