"""What a bisection found. Field names are those of `agentdiff bisect --format json`."""

from typing import Literal

from msgspec import Struct

from agentdiff.diff.report import Kind

Status = Literal["found", "not_reproduced", "not_in_range", "unsettled", "spend", "interrupted"]


class Followed(Struct, kw_only=True, frozen=True):
    """A change between the two refs."""

    id: str
    kind: Kind
    subject: str
    summary: str
    summary_without_values: str | None = None
    rising: bool | None = None
    """Whether bad shows more of it. None if that is not known, or a value changed."""
    tasks: tuple[str, ...] = ()


class Shown(Struct, frozen=True):
    """In how many repeats the change showed."""

    shown: int
    repeats: int


class Candidate(Struct, kw_only=True, frozen=True):
    commit: str
    subject: str
    author: str
    probability: float
    runs: bool = True
    """False if it was tried and did not run."""


class Edit(Struct, kw_only=True, frozen=True):
    path: str
    line: int | None
    """At the bad ref, or in the commit if later ones changed it. None for a whole file."""
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    remark: str | None = None
    """What happened to a whole file, such as `deleted`."""


class Confirmation(Struct, kw_only=True, frozen=True):
    """Fresh repeats of a version from which only the edits were taken out."""

    at: Literal["bad", "commit"]
    holds: bool
    """Whether it behaves as good does."""
    shown: int
    repeats: int


class Bisection(Struct, kw_only=True, frozen=True):
    schema_version: int = 1
    status: Status = "unsettled"
    commit: str | None = None
    """The most probable one. It is an answer only if `probability` is 0.95 or more."""
    probability: float | None = None
    edits: tuple[Edit, ...] = ()
    confirmation: Confirmation | None = None
    good: str
    bad: str
    change: Followed | None = None
    led_by: Followed | None = None
    """A cleaner signal that guided the search. The answer is about `change` all the same."""
    at_good: Shown | None = None
    at_bad: Shown | None = None
    commits: int = 0
    """How many lie between the refs."""
    candidates: tuple[Candidate, ...] = ()
    """The most probable first."""
    skipped: tuple[str, ...] = ()
    """The commits that did not run."""
    notes: tuple[str, ...] = ()
    repeats: int = 0
    reused_repeats: int = 0
    spent_usd: float | None = None
    """None unless every run has a cost."""
    known_spend_usd: float = 0
    private_tasks: tuple[str, ...] = ()
