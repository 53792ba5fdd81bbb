"""Every view's address. A comparison's parameters are named as the flags of `agentdiff cohort` are."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode

from agentdiff.api.question import Filter, Question
from agentdiff.diff import Finding
from agentdiff.diff.report import Cause, Pair
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run
from agentdiff.report.html.page import Links
from agentdiff.report.wording import fork_step

FILTERS = (
    "task",
    "agent",
    "service",
    "where",
    "since",
    "until",
    *(f"{side}_{name}" for side in ("base", "head") for name in ("where", "since", "until")),
    "unpaired",
    "stratify",
    "cluster_by",
)


def address(path: str, **parameters: Sequence[str] | None) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


@dataclass(frozen=True)
class Paging:
    """One page of a list."""

    number: int
    last: int
    rows: slice


class Query(Links):
    """The parameters of a request, and the addresses that keep its comparison."""

    def __init__(self, text: str) -> None:
        self._values = parse_qs(text)

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def get(self, name: str) -> str | None:
        return next(iter(self.all(name)), None)

    def need(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise AgentdiffError(f"this address lacks its '{name}'.")
        return value

    def flag(self, name: str) -> bool:
        return (self.get(name) or "0").lower() not in ("0", "false", "no", "off")

    def paging(self, total: int, size: int) -> Paging:
        """The page that is asked for. One past the end gives the last."""
        text = self.get("page") or "1"
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise AgentdiffError(f"'{text}' is not a page number.")
        last = max(-(-total // size), 1)
        number = min(int(text), last)
        return Paging(number, last, slice((number - 1) * size, number * size))

    @property
    def filtered(self) -> bool:
        return any(name in self._values for name in FILTERS)

    @property
    def unpaired(self) -> bool:
        return self.flag("unpaired")

    def question(self) -> Question:
        named = [f"{key}={name}" for key in ("service", "agent", "task") for name in self.all(key)]

        def filter_(prefix: str, *conditions: str) -> Filter:
            where = [*conditions, *self.all(f"{prefix}where")]
            return Filter(where=where, since=self.get(f"{prefix}since"), until=self.get(f"{prefix}until"))

        return Question(
            base=self.need("base"),
            head=self.need("head"),
            both=filter_("", *named),
            base_only=filter_("base_"),
            head_only=filter_("head_"),
            unpaired=self.unpaired,
            stratify=self.all("stratify"),
            cluster_by=self.get("cluster_by"),
        )

    def comparison(self, path: str = "/compare", **more: str | None) -> str:
        return address(path, **{name: self.all(name) for name in ("base", "head", *FILTERS)}, **more)

    def on_page(self, number: int) -> str:
        return address("", **self._values | {"page": [str(number)]})

    def run(self, run: Run) -> str:
        return address("/run", ref=run.ref, key=run.key)

    def pair(self, pair: Pair) -> str:
        return self.comparison("/pair", base_run=pair.base_run, head_run=pair.head_run, at=fork_step(pair))

    def task(self, name: str) -> str:
        return self.comparison("/task", name=name)

    def cause(self, cause: Cause) -> str:
        return self.comparison("/cause", id=cause.id) + "#fork"

    def finding(self, finding: Finding) -> str:
        return self.comparison("/finding", id=finding.id)
