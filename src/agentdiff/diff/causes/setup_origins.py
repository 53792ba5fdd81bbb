"""How the model was set up differently for the request that took a cause's fork."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rapidfuzz.distance import Indel

from agentdiff.diff.line_diff import line_diff, swap
from agentdiff.diff.report import DiffLine, Fork, Origin
from agentdiff.model.edits import RequestSetup
from agentdiff.model.numbers import plural
from agentdiff.model.run import Run, Step
from agentdiff.model.values import is_clipped, relative_to_workspace

_MOST_TOOLS = 5


class _Request(NamedTuple):
    step: Step
    setup: RequestSetup
    prompt: str


def origins_in_setup(
    base: Run, head: Run, other: Run | None, fork: Fork | None, read: Callable[[Run, int], RequestSetup]
) -> Iterator[Origin]:
    """Compares each agent's last request up to the fork, starting with the agent that took it.

    `other` is a second run of base in the same task. What differs there too is new in every run.
    """

    def request(run: Run, at: int) -> _Request:
        setup, step = read(run, at), run.steps[at]
        return _Request(
            step, setup, relative_to_workspace(setup.system_prompt or step.system_prompt or "", run)
        )

    in_base, in_head = (
        _requests_made(run, step)
        for run, step in ((base, fork.base_step if fork else None), (head, fork.head_step if fork else None))
    )
    # The run that lacks the fork's step has come about as far as the other.
    before, after = _last_requests(base, in_base or in_head), _last_requests(head, in_head or in_base)
    again = _last_requests(other, in_base or in_head) if other else {}
    for agent in (agent for agent in reversed(after) if agent in before):
        old, new = request(base, before[agent]), request(head, after[agent])
        usual = request(other, again[agent]) if other and agent in again else old
        prefix, model = (f"{agent}.", f"The model of {agent}") if agent else ("", "The model")
        if old.prompt and new.prompt and (lines := _prompt_lines(old, new, usual)):
            yield Origin(
                kind="prompt",
                subject=f"{prefix}system_prompt",
                summary=f"{model} was given another system prompt",
                lines=tuple(line for line in lines if not is_clipped(line.text)),
            )
        yield from _tool_definitions(old, new, model)
        names = old.step.name, new.step.name
        # A failed request has only the name asked for, where the others have the dated name served.
        if (
            all(names)
            and new.step.name not in (names[0], usual.step.name)
            and not (old.step.is_error or new.step.is_error)
        ):
            yield Origin(
                kind="model",
                subject=f"{prefix}model",
                summary=f"Another model answered{f' for {agent}' if agent else ''}",
                lines=swap(*names),
            )
        for name in sorted({*old.setup.parameters, *new.setup.parameters}):
            was, now, also = (
                f"{name}: {each.setup.parameters[name]}" if name in each.setup.parameters else None
                for each in (old, new, usual)
            )
            if also == was != now:
                summary = f"{model} was called with another {name}"
                yield Origin(kind="parameters", subject=prefix + name, summary=summary, lines=swap(was, now))


def _requests_made(run: Run, step: int | None) -> int | None:
    return None if step is None else sum(each.kind == "llm" for each in run.steps[: step + 1])


def _last_requests(run: Run, made: int | None) -> dict[str | None, int]:
    """Among the first `made` requests, each agent's last, in order. The run's own agent is None.

    Without a count it is each agent's first, since later ones may be those of an unnamed subagent.
    """
    requests = [at for at, step in enumerate(run.steps) if step.kind == "llm"]
    found: dict[str | None, int] = {}
    for at in requests[:made] if made else reversed(requests):
        agent = None if run.steps[at].agent == run.agent else run.steps[at].agent
        found.pop(agent, None)
        found[agent] = at
    return found


def _prompt_lines(old: _Request, new: _Request, usual: _Request) -> list[DiffLine]:
    """Without the lines that differ between base's own runs, and the added line that is most like each."""
    lines = line_diff(old.prompt, new.prompt)
    for line in line_diff(old.prompt, usual.prompt):
        if line.sign == "-" and line in lines:
            lines.remove(line)
            likeness = {
                each: Indel.normalized_similarity(line.text, each.text) for each in lines if each.sign == "+"
            }
            if likeness:
                lines.remove(max(likeness, key=likeness.__getitem__))
    return lines


def _tool_definitions(old: _Request, new: _Request, model: str) -> Iterator[Origin]:
    if old.step.tool_definitions is None or new.step.tool_definitions is None:
        return
    before, after = dict(old.step.tool_definitions), dict(new.step.tool_definitions)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    for number, name in enumerate(changed[:_MOST_TOOLS], 1):
        how = "was given another definition of" if name in before else "was offered the new tool"
        summary = f"{model} {how if name in after else 'was no longer offered'} {name}"
        if number == _MOST_TOOLS < len(changed):
            summary += f" ({plural(len(changed) - number, 'other tool')} changed too)"
        texts = old.setup.tools, new.setup.tools
        lines = line_diff(texts[0].get(name, ""), texts[1].get(name, "")) if all(texts) else []
        yield Origin(kind="tool_definition", subject=name, summary=summary, lines=tuple(lines))
