"""What each agent was set up with: its models, its system prompt and the tools that it was offered."""

from collections.abc import Iterator
from typing import Any

from agentdiff.diff.features.readings import read_values
from agentdiff.diff.features.scene import Scene, Steps
from agentdiff.diff.features.variables import Variable, indices, labelled
from agentdiff.diff.stats.arrays import distinct


def models(scene: Scene) -> Iterator[Variable]:
    for agent, requests in scene.requests.items():
        # A failed request has only the name asked for, where the others have the dated name served.
        pairs = zip(requests.runs, requests.steps, strict=True)
        if used := dict.fromkeys((run, step.name) for run, step in pairs if step.name and not step.is_error):
            labels = labelled([run for run, _ in used], [name for _, name in used])
            yield labels.of("model", _subject(agent, "model"), "value")


def system_prompts(scene: Scene) -> Iterator[Variable]:
    for agent, requests in scene.requests.items():
        if prompts := _first(requests, "system_prompt"):
            labels = read_values(scene.layout, list(prompts), list(prompts.values()))
            if labels.volatile:
                # A template that is filled in anew for each run still has sentences that stay.
                parts = [(run, part) for run, text in prompts.items() for part in _sentences(text)]
                labels = read_values(scene.layout, [run for run, _ in parts], [part for _, part in parts])
            yield labels.of("prompt", _subject(agent, "system_prompt"), "value", indices(list(prompts)))


def tool_definitions(scene: Scene) -> Iterator[Variable]:
    for agent, requests in scene.requests.items():
        if offers := _first(requests, "tool_definitions"):
            in_order = {offer: tuple(sorted(offer)) for offer in set(offers.values())}
            labels = labelled(list(offers), [in_order[offer] for offer in offers.values()])
            yield labels.of("prompt", _subject(agent, "tool_definitions"), "offered", distinct(labels.runs))


def _sentences(text: str) -> list[str]:
    return text.replace(". ", ".\n").split("\n")


def _first(requests: Steps, field: str) -> dict[int, Any]:
    """By run, what its first request says. Later ones may be those of a subagent that has no name."""
    found: dict[int, Any] = {}
    for run, step in zip(requests.runs, requests.steps, strict=True):
        if run not in found:
            found[run] = getattr(step, field)
    return {run: value for run, value in found.items() if value is not None}


def _subject(agent: str | None, what: str) -> str:
    return f"{agent}.{what}" if agent else what
