import pytest
from msgspec.structs import replace

from agentdiff.diff.align import Options, compare_runs
from agentdiff.diff.align.options import step_named
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run, Step
from agentdiff.report import render
from tests.support.comparisons import call


def conversation(model, greeting, *last):
    steps = [Step(kind="llm", name=model, output=greeting)]
    for number in range(6):
        steps += [call("look", page=number), Step(kind="llm", name=model)]
    return Run(task="cancel", steps=[*steps, *map(call, last)])


BASE = conversation("large", "Hello, how can I help?", "check", "transfer")
HEAD = conversation("small", "Good morning. What is your booking number?", "cancel")


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_changed_model_is_said_once_and_the_steps_that_otherwise_match_fold(format):
    text = render(compare_runs(BASE, replace(HEAD, steps=HEAD.steps[:-1])), format)
    assert text.count("large") == 1 and "In 7 requests, model changed: large → small" in text
    assert "8 more that match" in text


def test_a_changed_system_prompt_is_one_line_diff_and_is_hidden_with_the_values():
    base, head = (
        Run(task="t", steps=[Step(kind="llm", name="m", system_prompt=f"Be brief.\n{rule}")] * 3)
        for rule in ("Ask first.", "Never wait for anyone.")
    )
    text = render(compare_runs(base, head))
    assert "In 3 requests, system prompt changed\n  - Ask first.\n  + Never wait for anyone.\n" in text
    assert text.count("Ask first") == 1 and "Ask first" not in render(compare_runs(base, head), "markdown")


@pytest.mark.parametrize(
    ("step", "fork"), [("14", "check is replaced by cancel"), ("base:15", "transfer is replaced by cancel")]
)
def test_a_pair_opens_at_the_step_asked_for_and_folds_what_differs_earlier(step, fork):
    assert compare_runs(BASE, HEAD).fork_point.row == 0
    compared = compare_runs(BASE, HEAD, Options(fork_at=step_named(step)))
    assert compared.fork_point.description == fork
    assert "Good morning" not in render(compared) and "earlier steps" in render(compared)
    assert "Good morning" in render(compared, show_matches=True)


@pytest.mark.parametrize(("step", "message"), [("0", "not a step"), ("base:16", "baseline has no step 16")])
def test_a_step_that_does_not_exist_is_refused(step, message):
    with pytest.raises(AgentdiffError, match=message):
        compare_runs(BASE, HEAD, Options(fork_at=step_named(step)))
