"""What a suite file may hold. It is a superset of tracediff's format."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, model_validator

from agentdiff.project.config.document import Section, suggestion
from agentdiff.runner.harnesses.git_diff.limits import Limits, Settings

OutputCheck = Literal["output_contains", "output_not_contains", "output_equals", "output_regex"]
CheckType = Literal[OutputCheck, "python", "git-diff"]


def checked_target(target: str) -> str:
    if not re.fullmatch(r"[^:]+:[\w.]+", target):
        raise ValueError(f"'{target}' should look like module:function")
    return target


def _check_type(given: Any) -> Any:
    if given not in get_args(CheckType):
        raise ValueError(f"unknown check '{given}'. {suggestion(str(given), get_args(CheckType))}")
    return given


Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
Text = Annotated[str, BeforeValidator(lambda given: given if isinstance(given, list | dict) else str(given))]
Mode = Annotated[Literal["subset", "strict", "unordered"], BeforeValidator(lambda given: str(given).lower())]


class Expect(Section):
    tools: Names | None = None
    mode: Mode = "subset"
    forbidden_tools: Names = Field(default_factory=list)
    args: dict[str, Any] = Field(default_factory=dict)
    max_steps: NonNegativeInt | None = None
    max_tool_calls: NonNegativeInt | None = None
    max_cost_usd: NonNegativeFloat | None = None


class Check(Section):
    nested: ClassVar[dict[str, type[Section]]] = {"config": Settings, "config.assertions": Limits}

    type: Annotated[CheckType, BeforeValidator(_check_type)]
    value: Text = ""
    name: str | None = None
    min_score: float | None = None
    config: Settings = Settings()
    description: Any = None

    @model_validator(mode="before")
    @classmethod
    def _youbenchas_spelling(cls, given: Any) -> Any:
        is_evaluator = isinstance(given, dict) and given.get("name") == "git-diff"
        return {"type": "git-diff", **given} if is_evaluator else given

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        own = {"python": {"value", "min_score"}, "git-diff": {"config"}}.get(self.type, {"value"})
        if foreign := (self.model_fields_set & {"value", "min_score", "config"}) - own:
            raise ValueError(f"'{min(foreign)}' does not apply to a check of type {self.type}")
        if "value" in own - self.model_fields_set:
            raise ValueError(f"a check of type {self.type} needs a 'value'")
        if self.config.base_commit not in (None, "HEAD"):
            raise ValueError("in a suite, git-diff measures from the start of the task: remove base_commit")
        if self.type == "python":
            checked_target(self.value)
        if self.type == "output_regex":
            try:
                re.compile(self.value)
            except re.error as error:
                raise ValueError(f"'{self.value}' is not a regular expression: {error}") from None
        return self

    @property
    def score_name(self) -> str:
        return self.name or self.value.rpartition(":")[2]


class Task(Section):
    nested: ClassVar[dict[str, type[Section]]] = {"expect": Expect}

    id: Annotated[Text, Field(min_length=1)]
    input: Any = None
    turns: Annotated[list[Any], Field(min_length=1)] | None = None
    workspace: str | None = None
    expect: Expect = Expect()
    checks: list[Check] = Field(default_factory=list)
    description: Any = None
    metadata: Any = None
    tags: Any = None

    @model_validator(mode="after")
    def _one_kind_of_input(self) -> Self:
        if self.turns is not None and self.input is not None:
            raise ValueError(f"task '{self.id}' has both 'input' and 'turns'. Keep one.")
        return self

    def checks_of(self, kind: CheckType) -> list[Check]:
        return [check for check in self.checks if check.type == kind]


class SuiteFile(Section):
    suite: Text | None = None
    agent: Annotated[str, AfterValidator(checked_target)] | None = None
    seed: int = 0
    holdout_fraction: Annotated[float, Field(ge=0, le=1)] = 0.25
    max_holdout_reveals: NonNegativeInt = 5
    tasks: Annotated[list[Task], Field(min_length=1)]
    description: Any = None
    metadata: Any = None
