import json
import random
from collections import Counter

import pytest

from tests.runs.assemble.spans import records_in, runs
from tests.support.places import FRAMEWORKS, RECORDINGS


def total(values):
    known = [value for value in values if value is not None]
    return sum(known) if known else None


@pytest.mark.parametrize("side", ["base", "head"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_recording_gives_what_the_model_served_whole_or_shuffled(framework, side):
    folder = RECORDINGS / framework
    truth = json.loads((folder / "truth.json").read_text())[side]
    absent = (folder / "absent.txt").read_text().split() if (folder / "absent.txt").exists() else []
    records = records_in(*folder.glob(f"{side}.*"))
    found = runs(*records)

    assert {run.task for run in found} == {task["prompt"] for task in truth.values()}
    for task in truth.values():
        own = [run for run in found if run.task == task["prompt"]]
        assert len(own) == task["runs"]
        assert Counter(call.name for run in own for call in run.tool_calls) == task["tool_calls"]
        for column in ("llm_calls", "input_tokens", "cache_read_tokens", "output_tokens"):
            assert total(getattr(run, column) for run in own) == (None if column in absent else task[column])
    subagents = [step.name for run in found for step in run.steps if step.kind == "agent"]
    assert subagents == ["reporter"] * truth["report"]["tool_calls"].get("reporter", 0)
    assert all(run.cost_usd and run.output and not run.incomplete and not run.error for run in found)
    assert not any(step.parallel is not None or step.turn for run in found for step in run.steps)

    random.Random(0).shuffle(records)
    assert runs(*records) == found
