"""From what a user typed to a ref that the store holds."""

from collections.abc import Sequence
from difflib import get_close_matches

from msgspec import Struct

from agentdiff.model.errors import AgentdiffError
from agentdiff.project import git

HOW_TO_FILL = (
    "Fill it with `agentdiff exec -- YOUR_COMMAND`, `agentdiff serve` or `agentdiff ingest FILE`, "
    "or see it work with `agentdiff demo`."
)
_SHORTEST_ABBREVIATION = 7
_SUGGESTIONS = 5


class RefSummary(Struct, frozen=True):
    ref: str
    records: int
    """The spans and log records that carry the ref."""
    first_ns: int
    last_ns: int


def resolve_ref(text: str, stored: Sequence[RefSummary]) -> str:
    """A stored ref, else what git makes of `text`, else the one ref that starts with it."""
    refs = [summary.ref for summary in stored]
    if text in refs:
        return text
    if not refs:
        raise AgentdiffError("nothing in the store carries a ref. `agentdiff doctor` says how to set one.")
    commit = git.current_ref() if text == git.WORKTREE else git.resolve_commit(text)
    if commit is not None:
        # A deployment often reports its commit abbreviated.
        spellings = [r for r in refs if len(r) >= _SHORTEST_ABBREVIATION and commit.startswith(r.lower())]
        if spellings:
            return max(spellings, key=len)
    started = [ref for ref in refs if text and ref.startswith(text)]
    if len(started) > 1:
        raise AgentdiffError(f"'{text}' starts {len(started)} refs: {', '.join(started[:_SUGGESTIONS])}.")
    if started:
        return started[0]
    cause = (
        f"'{text}' is {commit}, which has no runs in the store. Record some with `agentdiff exec`."
        if commit
        else f"unknown ref '{text}'."
    )
    raise AgentdiffError(f"{cause} {_suggestions(text, refs)} `agentdiff refs` lists them all.")


def _suggestions(text: str, newest_first: Sequence[str]) -> str:
    # A mistyped prefix is near the start of a hash, not near the whole of it.
    near = [
        ref
        for ref in newest_first
        if get_close_matches(text.lower(), [ref.lower(), ref.lower()[: len(text)]])
    ]
    heading = "Near it" if near else "The newest refs"
    return f"{heading}: {', '.join((near or newest_first)[:_SUGGESTIONS])}."
