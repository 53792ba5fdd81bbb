"""Every view's address. A comparison's parameters are named as the flags of `agentdiff cohort` are."""

from collections.abc import Sequence
from urllib.parse import parse_qs, urlencode

from agentdiff.api.question import Filter, Question
from agentdiff.diff import Finding
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run
from agentdiff.report.html.page import Links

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

    @property
    def page(self) -> int:
        text = self.get("page") or "1"
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise AgentdiffError(f"'{text}' is not a page number.")
        return int(text)

    @property
    def filtered(self) -> bool:
        return any(name in self._values for name in FILTERS)

    @property
    def unpaired(self) -> bool:
        return self.get("unpaired") not in (None, "0", "false")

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

    def comparison(self, path: str = "/compare", **more: str) -> str:
        return address(path, **{name: self.all(name) for name in ("base", "head", *FILTERS)}, **more)

    def on_page(self, number: int) -> str:
        return address("", **self._values | {"page": [str(number)]})

    def run(self, run: Run) -> str:
        return address("/run", ref=run.ref, key=run.key)

    def pair(self, base: Run, head: Run) -> str:
        return self.comparison("/pair", base_run=base.key, head_run=head.key)

    def task(self, name: str) -> str:
        return self.comparison("/task", name=name)

    def finding(self, finding: Finding) -> str:
        return self.comparison("/finding", id=finding.id)
