"""How a run stopped, and which check it then failed."""

import re
from collections.abc import Iterator

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.readings import read_values
from agentdiff.diff.features.variables import Variable, flag
from agentdiff.diff.stats.arrays import Bools, starts_of
from agentdiff.model.table import Coded

STEP_LIMIT, CUT_OFF, REFUSAL, NO_TOOL_CALL = "step_limit", "cut_off", "refusal", "no_tool_call"
FAILED_CHECK = "failed_check"

_LIMIT = re.compile(
    r"max(?:imum)?[ _]?(?:number of )?(?:steps|turns|iter)"
    r"|(?:step|turn|message|recursion|iteration|request)[ _]limit"
    r"|GraphRecursionError|LimitsExceeded|UsageLimitExceeded",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\s*(?:(?:I['’]m|I am) (?:\w+ )?sorry|Sorry|I apologi[sz]e|Unfortunately)?[,.]? ?(?:but )?"
    r"I(?: can['’]t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to) "
    r"(?:help|assist|comply|do that)",
    re.IGNORECASE,
)
# Anything else that a harness writes there may be a message with users' values in it.
_HARNESS_WORD = re.compile(r"[A-Za-z_]{1,40}")


def endings(indexed: IndexedRuns) -> Iterator[Variable]:
    runs, whole = indexed.layout.runs, indexed.whole
    words = runs.column("ending")
    at_limit = words.test(_names_a_limit) | runs.column("error").test(_names_a_limit)
    cut_off, refused = _last_responses(indexed)
    refused |= runs.column("output").test(lambda text: text and _REFUSAL.match(text))
    idle = np.ones(len(runs), dtype=bool)
    for calls in indexed.calls.values():
        idle[calls.runs] = False
    # A run that crashed before its first call did not choose to make none.
    idle &= ~runs.known("error") & bool(indexed.calls)
    for subject, shown in (
        (STEP_LIMIT, at_limit),
        (CUT_OFF, cut_off),
        (REFUSAL, refused),
        (NO_TOOL_CALL, idle),
    ):
        if len(holders := whole[shown[whole]]):
            yield flag(holders).of("ending", subject, "ending", whole)
    known = np.flatnonzero(words.test(bool))
    # Every other ending takes its runs from the usual one, which would only say the same again.
    for word, ended in sorted(words.groups(), key=lambda group: -len(group[1]))[1:]:
        if word and _HARNESS_WORD.fullmatch(word) and not _names_a_limit(word):
            yield flag(ended).of("ending", word, "ending", known)


def failed_checks(indexed: IndexedRuns) -> Iterator[Variable]:
    """Among the runs that fail, so that it tells a new reason for failing and not the pass rate again."""
    checks = indexed.layout.runs.column("failed_checks")
    runs = np.flatnonzero(checks.test(bool) & (indexed.layout.runs.numbers("passed") == 0))
    if len(runs):
        own = checks.take(runs).tolist()
        names = Coded.of([name for each in own for name in each])
        labels = read_values(indexed.layout, np.repeat(runs, list(map(len, own))), names)
        yield labels.of("ending", FAILED_CHECK, "value", runs)


def _names_a_limit(text: str | None) -> bool:
    return bool(text and _LIMIT.search(text[:300]))


def _last_responses(indexed: IndexedRuns) -> tuple[Bools, Bools]:
    """For each run, whether its own agent's last response was cut off, and whether it was a refusal."""
    cut_off, refused = np.zeros((2, len(indexed.layout.runs)), dtype=bool)
    if requests := indexed.requests.get(None):
        steps = requests.steps
        lasts = steps.take(np.append(starts_of(steps.run)[1:], len(steps)) - 1)
        reasons = lasts.column("finish_reason")
        cut_off[lasts.run], refused[lasts.run] = (
            reasons.test(lambda reason: reason == "length"),
            reasons.test(lambda reason: reason == "refusal"),
        )
    return cut_off, refused
