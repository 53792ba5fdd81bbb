"""The evaluator's settings, in youBencha's YAML, and what they assert."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt

from agentdiff.project.config.document import Document, Place, Section, read_document

NAME = "git-diff"


@dataclass(frozen=True, kw_only=True)
class Assertion:
    name: str
    expected: float
    actual: float

    @property
    def passed(self) -> bool:
        # Entropy is a sum of logarithms, so a value that equals its limit may differ in the last bit.
        excess = self.actual - self.expected
        return (excess if self.name.startswith("max_") else -excess) <= 1e-12

    @property
    def violation(self) -> str:
        bound, _, metric = self.name.partition("_")
        verb = "exceeds" if bound == "max" else "is below"
        return f"{metric} ({round(self.actual, 4)}) {verb} {self.name} ({self.expected})"


class Limits(Section):
    max_files_changed: NonNegativeInt | None = None
    max_lines_added: NonNegativeInt | None = None
    max_lines_removed: NonNegativeInt | None = None
    max_total_changes: NonNegativeInt | None = None
    min_change_entropy: NonNegativeFloat | None = None
    max_change_entropy: NonNegativeFloat | None = None

    def applied_to(self, metrics: Mapping[str, float]) -> list[Assertion]:
        return [
            Assertion(name=name, expected=limit, actual=metrics[name.partition("_")[2]])
            for name, limit in self.model_dump(exclude_none=True).items()
        ]


class Settings(Section):
    nested: ClassVar[dict[str, type[Section]]] = {"assertions": Limits}

    base_commit: str | None = None
    assertions: Limits = Limits()


class Evaluator(Section):
    nested: ClassVar[dict[str, type[Section]]] = {"config": Settings, "config.assertions": Limits}

    name: Literal["git-diff"]
    description: str | None = None
    config: Settings = Settings()


def read_settings(path: Path) -> Settings:
    """The evaluator's settings in a test case, an evaluator's own file, or a file of just its `config`."""
    document = read_document(path)
    content = document.content
    if isinstance(content, dict) and "evaluators" in content:
        return _among(document, content["evaluators"], ("evaluators",))
    if isinstance(content, list):
        return _among(document, content, ())
    return _settings(document, content, ())


def _among(document: Document, evaluators: Any, place: Place) -> Settings:
    found = []
    for index, entry in enumerate(evaluators if isinstance(evaluators, list) else []):
        source, where = document, (*place, index)
        if isinstance(entry, dict) and isinstance(entry.get("file"), str):
            source, where = read_document(document.path.parent / entry["file"]), ()
            entry = source.content
        if isinstance(entry, dict) and entry.get("name") == NAME:
            found.append(_settings(source, entry, where))
    if len(found) != 1:
        raise document.error(place, f"expected one evaluator with 'name: {NAME}', and found {len(found)}")
    return found[0]


def _settings(document: Document, entry: Any, place: Place) -> Settings:
    if isinstance(entry, dict) and entry.keys() & {"name", "config"}:
        settings = document.checked(Evaluator, {"name": NAME, **entry}, place).config
        place = (*place, "config")
    else:
        settings = document.checked(Settings, entry, place)
    if settings.base_commit is None:
        return settings
    # YAML reads an abbreviated commit such as 0123456 as an octal number.
    [written] = document.as_written([(*place, "base_commit")])
    return settings.model_copy(update={"base_commit": written or settings.base_commit})
