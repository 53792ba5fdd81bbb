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


class _Host(Struct, gc=False):
    start_ns: int
    fragment: Fragment
    steps: list[Step]
    index: int
    taken: bool = False


def without_echoes(fragments: list[Fragment]) -> list[Fragment]:
    """`fragments` less the steps that others hold too. Those others gain what only the echo knew."""
    echoes = [fragment for fragment in fragments if fragment.echo and fragment.is_run]
    if not echoes:
        return fragments
    kept, hosts = _indexed([fragment for fragment in fragments if not (fragment.echo and fragment.is_run)])
    for echo in echoes:
        homes, left = [], []
        for step, call_id in zip(echo.run.steps, echo.call_ids, strict=True):
            if host := _host(hosts, echo, step, call_id):
                host.steps[host.index] = _completed(host.steps[host.index], step)
                host.taken = True
                homes.append(host)
            elif echo.echo == "logs" and step.kind != "agent":
                left.append((step, call_id))
        if homes:
            _absorb(homes[0].fragment, echo)
            _add_steps(homes[-1], left)
        else:
            kept.append(echo)
    return kept


def _indexed(fragments: list[Fragment]) -> tuple[list[Fragment], dict[Hashable, list[_Host]]]:
    """Copies of `fragments` that may be changed, and their steps by all that could identify them."""
    copies = []
    hosts: dict[Hashable, list[_Host]] = {}
    for fragment in fragments:
        steps = list(fragment.run.steps)
        copies.append(copy := replace(fragment, run=replace(fragment.run, steps=steps)))
        for index, step in enumerate(steps):
            host = _Host(step.start_ns or 0, copy, steps, index)
            for key in _keys(copy, step, copy.call_ids[index]):
                hosts.setdefault(key, []).append(host)
    for same in hosts.values():
        same.sort(key=lambda host: host.start_ns)
    return copies, hosts


def _keys(fragment: Fragment, step: Step, call_id: str | None) -> Iterator[Hashable]:
    side = fragment.run.ref, fragment.run.repeat
    if step.kind in ("llm", "tool"):
        if identity := step.response_id or call_id:
            yield side, identity
        yield side, step.kind, step.name if step.kind == "tool" else (step.input_tokens, step.output_tokens)


def _host(
    hosts: dict[Hashable, list[_Host]], echo: Fragment, step: Step, call_id: str | None
) -> _Host | None:
    start = step.start_ns or 0
    uncounted = replace(step, input_tokens=None, output_tokens=None, response_id=None)
    for key in (*_keys(echo, step, call_id), *_keys(echo, uncounted, None)):
        same = hosts.get(key, [])
        at = bisect_left(same, start, key=lambda host: host.start_ns)
        near = same[max(0, at - _CONCURRENT_STEPS) : at + _CONCURRENT_STEPS]
        if fitting := [host for host in near if not host.taken and _fits(host, echo, step, call_id)]:
            return min(fitting, key=lambda host: abs(host.start_ns - start))
    return None


def _fits(host: _Host, echo: Fragment, step: Step, call_id: str | None) -> bool:
    other, run = host.steps[host.index], host.fragment.run
    ours, theirs = step.response_id or call_id, other.response_id or host.fragment.call_ids[host.index]
    if echo.echo == "call":
        is_same = ours == theirs if ours and theirs else step.arguments == other.arguments
        end = (run.start_ns or 0) + (run.duration_ms or 0) * 1e6
        return (
            is_same and other.span_id is None and host.start_ns - TOLERANCE_NS <= (step.start_ns or 0) <= end
        )
    if echo.echo == "logs":
        if ours and theirs and ours != theirs:
            return False
        if echo.named and host.fragment.named:
            return echo.run.run_id == run.run_id
        if ours and theirs:
            return True
    elif step.kind != "llm" or set(echo.run.instrumentation) <= set(run.instrumentation):
        return False
    offset = (step.start_ns or 0) - host.start_ns
    return -TOLERANCE_NS <= offset <= (other.duration_ms or 0) * 1e6 + TOLERANCE_NS


def _completed(step: Step, echo: Step) -> Step:
    # A span may have only a few of the arguments. The model and the log records have them all.
    arguments = echo.arguments if step.span_id and echo.arguments is not None else step.arguments
    return replace(filled(step, echo), arguments=arguments, parent=step.parent, parallel=step.parallel)


def _absorb(home: Fragment, echo: Fragment) -> None:
    home.run = replace(home.run, prompt=home.run.prompt or echo.run.prompt)
    if echo.echo == "logs":
        home.run = replace(home.run, output=home.run.output or echo.run.output)
    home.record_ids = home.record_ids + echo.record_ids
    home.outcomes = home.outcomes + echo.outcomes


def _add_steps(last: _Host, left: list[tuple[Step, str | None]]) -> None:
    """Put the steps whose spans never came after the last that has one."""
    turn = last.steps[-1].turn
    last.steps += [replace(step, parent=None, parallel=None, turn=turn) for step, _ in left]
    last.fragment.call_ids = last.fragment.call_ids + [call_id for _, call_id in left]
