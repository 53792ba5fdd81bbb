"""What the records of a run say of the run as a whole: its tags, and who reported it."""

from msgspec import Struct

from agentdiff.runs.assemble.rows import Row
from agentdiff.runs.assemble.tree import TreeSpan

RUN_KINDS = ("llm", "tool", "agent", "workflow")
"""Any one of these makes a run."""


class RunTags(Struct, gc=False):
    """Each from the first row that has it."""

    ref: str | None
    repeat: str | None
    task: str | None
    run_id: str | None
    workspace: str | None
    has_conversation: bool
    attributes: dict[str, str]


class Source(Struct, gc=False):
    """Who reported some spans, and how completely."""

    is_run: bool
    service: str | None
    fingerprint_key: str | None
    scopes: tuple[str, ...]
    gaps: list[str]
    with_unplaced_usage: list[TreeSpan]


def tags_in(rows: list[Row]) -> RunTags:
    """`rows` are the outermost first."""
    ref = repeat = task = run_id = workspace = conversation = None
    attributes: dict[str, str] = {}
    for row in reversed(rows):
        facts = row.facts
        ref, repeat, task = row.ref or ref, facts.repeat or repeat, facts.task or task
        run_id, workspace = facts.run_id or run_id, facts.workspace or workspace
        conversation = facts.conversation or conversation
        if row.attributes:
            attributes |= row.attributes
    return RunTags(ref, repeat, task, run_id, workspace, conversation is not None, attributes)


def source_of(nodes: list[TreeSpan]) -> Source:
    """The service and the key are those of the first span that is understood."""
    is_run, first = False, None
    scopes: set[str] = set()
    gaps: list[str] = []
    unplaced = []
    for node in nodes:
        facts = node.facts
        if not is_run and facts.kind:
            is_run, first = facts.kind in RUN_KINDS, first or facts
        if facts.scope:
            scopes.add(facts.scope)
        if facts.gaps:
            gaps += facts.gaps
        if facts.has_unplaced_usage:
            unplaced.append(node)
    service, key = (first.service, first.fingerprint_key) if first else (None, None)
    return Source(is_run, service, key, tuple(sorted(scopes)), gaps, unplaced)
