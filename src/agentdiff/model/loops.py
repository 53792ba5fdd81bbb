"""Finds loops: the same calls made again and again, with the same results and no other work between.

A round is one call or a cycle of several. Editing a file and rerunning a script is no loop, since each edit
differs, and neither is polling that shows progress. Model requests are left out, since a model words its
reasons anew in each round.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from agentdiff.model.run import CALL_KINDS, Run, Step
from agentdiff.model.settings import ArgumentRule
from agentdiff.model.values import Leaves, argument_leaves, result_leaves
from agentdiff_collector.masks import is_generated

FEWEST_ROUNDS = 3
"""To retry once or to check twice is ordinary work."""

_LONGEST_ROUND = 50
_REPEATED = re.compile(rf"(.{{1,{_LONGEST_ROUND}}}?)\1+", re.DOTALL)
# A word after "#" is left whole: a clipped text ends in such a digest, which stands for the rest of it.
_WORD = re.compile(r"#?\w+(?:[-+.:]\w+)*")
_ELAPSED = re.compile(r"\d+\.\d+m?s")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


class Repetition(NamedTuple):
    """Calls that a run made several times in a row."""

    steps: tuple[int, ...]
    """The indices in `Run.steps` of the calls in the first round."""
    rounds: int


def loops_in(run: Run, rules: Sequence[ArgumentRule] = ()) -> list[Repetition]:
    """The loops of a run, in order. `rules` say which differences in arguments do not count."""
    return repetitions_in(run, rules, FEWEST_ROUNDS)


def repetitions_in(run: Run, rules: Sequence[ArgumentRule], fewest_rounds: int) -> list[Repetition]:
    """Like `loops_in`, for any number of rounds. Retries include the attempt that ended them."""
    called = [step.name for step in run.steps if step.kind in CALL_KINDS]
    # Most runs have too few repeated names for any count to matter, which is quicker to see than the counts.
    if not called or len(called) - len(set(called)) + 1 < fewest_rounds:
        return []
    names = Counter(called)
    if max(names.values()) < fewest_rounds:
        return []
    asked = {
        index: _asked(step, run, rules) if step.kind == "agent" or names[step.name] >= fewest_rounds else None
        for index, step in enumerate(run.steps)
        if step.kind in CALL_KINDS or step.kind == "agent"
    }
    times = Counter(asked.values())
    # A call that cannot be part of a repetition is known by its index, so its result need not be read.
    keys = {
        index: (key, _returned(run.steps[index], run)) if key and times[key] >= fewest_rounds else index
        for index, key in asked.items()
    }
    found = []
    for batches in _branches(run.steps, list(keys)):
        spelled = [frozenset(Counter(keys[index] for index in batch).items()) for batch in batches]
        for start, length, rounds in repeated_blocks(spelled):
            first = [index for batch in batches[start : start + length] for index in batch]
            last = batches[start + length * rounds : start + length * rounds + 1]
            if len(first) == 1 and run.steps[first[0]].is_error and last and len(last[0]) == 1:
                rounds += asked[last[0][0]] == asked[first[0]] and not run.steps[last[0][0]].is_error
            if rounds >= fewest_rounds and any(run.steps[index].kind in CALL_KINDS for index in first):
                found.append(Repetition(tuple(first), rounds))
    return sorted(found)


def repeated_blocks(items: Sequence[Hashable]) -> Iterator[tuple[int, int, int]]:
    """The start, the length and the rounds of each shortest block that repeats back to back."""
    letters: dict[Hashable, str] = {}
    spelling = "".join([letters.setdefault(item, chr(len(letters))) for item in items])
    if len(letters) < len(items):
        for found in _REPEATED.finditer(spelling):
            yield found.start(), len(found[1]), len(found[0]) // len(found[1])


def stable_arguments(leaves: Leaves) -> Hashable:
    """Equal for arguments that differ only in request ids and the like."""
    return frozenset((location, leaf.value) for location, leaf in leaves.items() if not leaf.volatile)


def stable_result(text: str, run: Run) -> frozenset[tuple[str, str]]:
    """Equal for results that differ only in generated ids, clock readings and the time that they took."""
    return frozenset(
        (location, _WORD.sub(_masked_word, str(leaf.value)))
        for location, leaf in result_leaves(text, run).items()
        if not leaf.volatile
    )


def _masked_word(word: re.Match[str]) -> str:
    return "…" if is_generated(word[0]) or _ELAPSED.fullmatch(word[0]) else word[0]


def _asked(step: Step, run: Run, rules: Sequence[ArgumentRule]) -> Hashable:
    """Equal for the same call in the same turn. None if too little was recorded to tell."""
    leaves = argument_leaves(step, run, rules)
    # A call such as `next_page()` shows only in its result whether it got anywhere.
    is_known = leaves is not None and (step.arguments or step.output is not None or step.is_error)
    # A subagent often has no arguments, and is then known by the calls inside it, which follow it.
    if not is_known and step.kind != "agent":
        return None
    return step.kind, step.name, step.agent, step.turn, stable_arguments(leaves or {})


def _returned(step: Step, run: Run) -> Hashable:
    if not step.is_error:
        return stable_result(step.output or "", run)
    # "Retry in 2 s" and "Retry in 4 s" are the same failure.
    message = stable_result(step.output or step.error or "", run)
    return "error", frozenset((location, _NUMBER.sub("…", text)) for location, text in message)


def _branches(steps: Sequence[Step], calls: Sequence[int]) -> Iterator[list[list[int]]]:
    """Sort calls into sequences of batches. A batch is one call, or several that were issued together.

    What ran inside a parallel step is a sequence of its own, since parallel branches interleave freely.
    """
    branch_of: dict[int | None, int | None] = {}
    for index, step in enumerate(steps):
        # This is the branch of the steps inside this one.
        branch_of[index] = branch_of.get(step.parent) if step.parallel is None else index
    branches: dict[int | None, list[int]] = defaultdict(list)
    for index in calls:
        branches[branch_of.get(steps[index].parent)].append(index)
    for branch in branches.values():
        batches = groupby(branch, lambda at: -1 - at if steps[at].parallel is None else steps[at].parallel)
        yield [list(batch) for _, batch in batches]
