"""Steps that are reported twice, in different traces or in a trace and in log records.

An instrumentor that does not pass its context on leaves a second one, of the provider's client, to start a
trace for every request, and a tool that runs in a thread pool starts one too.
Claude Code reports each request both as a span and as a log record with no trace.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from agentdiff.model.run import Step
from agentdiff.runs.assemble.calls import TOLERANCE_NS
from agentdiff.runs.assemble.merging import filled
from agentdiff.runs.assemble.rows import Fragment

_CONCURRENT_STEPS = 64


class _Original(Struct, gc=False):
    start_ns: int
    fragment: Fragment
    steps: list[Step]
    index: int
    taken: bool = False


def without_duplicates(fragments: list[Fragment]) -> list[Fragment]:
    """`fragments` less the steps that others hold too. Those others gain what only the duplicate knew."""
    duplicates = [fragment for fragment in fragments if fragment.may_duplicate and fragment.is_run]
    if not duplicates:
        return fragments
    kept, originals = _indexed(
        [fragment for fragment in fragments if not (fragment.may_duplicate and fragment.is_run)]
    )
    for duplicate in duplicates:
        homes, left = [], []
        for step, call_id in zip(duplicate.run.steps, duplicate.call_ids, strict=True):
            if original := _original_of(originals, duplicate, step, call_id):
                original.steps[original.index] = _completed(original.steps[original.index], step)
                original.taken = True
                homes.append(original)
            elif duplicate.may_duplicate == "logs" and step.kind != "agent":
                left.append((step, call_id))
        if homes:
            _absorb(homes[0].fragment, duplicate)
            _add_steps(homes[-1], left)
        else:
            kept.append(duplicate)
    return kept


def _indexed(fragments: list[Fragment]) -> tuple[list[Fragment], dict[Hashable, list[_Original]]]:
    """Copies of `fragments` that may be changed, and their steps by all that could identify them."""
    copies = []
    originals: dict[Hashable, list[_Original]] = {}
    for fragment in fragments:
        steps = list(fragment.run.steps)
        copies.append(copy := replace(fragment, run=replace(fragment.run, steps=steps)))
        for index, step in enumerate(steps):
            original = _Original(step.start_ns or 0, copy, steps, index)
            for key in _keys(copy, step, copy.call_ids[index]):
                originals.setdefault(key, []).append(original)
    for same in originals.values():
        same.sort(key=lambda original: original.start_ns)
    return copies, originals


def _keys(fragment: Fragment, step: Step, call_id: str | None) -> Iterator[Hashable]:
    side = fragment.run.ref, fragment.run.repeat
    if step.kind in ("llm", "tool"):
        if identity := step.response_id or call_id:
            yield side, identity
        yield side, step.kind, step.name if step.kind == "tool" else (step.input_tokens, step.output_tokens)


def _original_of(
    originals: dict[Hashable, list[_Original]], duplicate: Fragment, step: Step, call_id: str | None
) -> _Original | None:
    start = step.start_ns or 0
    uncounted = replace(step, input_tokens=None, output_tokens=None, response_id=None)
    for key in (*_keys(duplicate, step, call_id), *_keys(duplicate, uncounted, None)):
        same = originals.get(key, [])
        at = bisect_left(same, start, key=lambda original: original.start_ns)
        near = same[max(0, at - _CONCURRENT_STEPS) : at + _CONCURRENT_STEPS]
        if fitting := [
            original for original in near if not original.taken and _fits(original, duplicate, step, call_id)
        ]:
            return min(fitting, key=lambda original: abs(original.start_ns - start))
    return None


def _fits(original: _Original, duplicate: Fragment, step: Step, call_id: str | None) -> bool:
    other, run = original.steps[original.index], original.fragment.run
    ours, theirs = (
        step.response_id or call_id,
        other.response_id or original.fragment.call_ids[original.index],
    )
    if duplicate.may_duplicate == "call":
        is_same = ours == theirs if ours and theirs else step.arguments == other.arguments
        end = (run.start_ns or 0) + (run.duration_ms or 0) * 1e6
        return (
            is_same
            and other.span_id is None
            and original.start_ns - TOLERANCE_NS <= (step.start_ns or 0) <= end
        )
    if duplicate.may_duplicate == "logs":
        if ours and theirs and ours != theirs:
            return False
        if duplicate.named and original.fragment.named:
            return duplicate.run.run_id == run.run_id
        if ours and theirs:
            return True
    elif step.kind != "llm" or set(duplicate.run.instrumentation) <= set(run.instrumentation):
        return False
    offset = (step.start_ns or 0) - original.start_ns
    return -TOLERANCE_NS <= offset <= (other.duration_ms or 0) * 1e6 + TOLERANCE_NS


def _completed(step: Step, duplicate: Step) -> Step:
    # A span may have only a few of the arguments. The model and the log records have them all.
    arguments = duplicate.arguments if step.span_id and duplicate.arguments is not None else step.arguments
    return replace(filled(step, duplicate), arguments=arguments, parent=step.parent, parallel=step.parallel)


def _absorb(home: Fragment, duplicate: Fragment) -> None:
    home.run = replace(home.run, prompt=home.run.prompt or duplicate.run.prompt)
    if duplicate.may_duplicate == "logs":
        home.run = replace(home.run, output=home.run.output or duplicate.run.output)
    home.record_ids = home.record_ids + duplicate.record_ids
    home.outcomes = home.outcomes + duplicate.outcomes


def _add_steps(last: _Original, left: list[tuple[Step, str | None]]) -> None:
    """Put the steps whose spans never came after the last that has one."""
    turn = last.steps[-1].turn
    last.steps += [replace(step, parent=None, parallel=None, turn=turn) for step, _ in left]
    last.fragment.call_ids = last.fragment.call_ids + [call_id for _, call_id in left]
