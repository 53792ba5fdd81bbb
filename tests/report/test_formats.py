from functools import cache

import pytest
from msgspec.structs import replace

from agentdiff import compare
from agentdiff.diff import Settings
from agentdiff.diff.report import ChangedFile
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Step
from agentdiff.report import render
from agentdiff.report.formats import PAIR_RENDERERS, RENDERERS
from tests.support.comparisons import call, changed, cohort, compared
from tests.support.traces import run

POSTED = [format for format in RENDERERS if format != "text"]


@cache
def private(stratified=False):
    """Everything of the users' holds SECRET, or one of two numbers."""

    def side(ref, amount, fails):
        paid = Step(
            kind="tool", name="pay", arguments={"sum": amount, "to": f"SECRET{ref}"}, output=f"SECRET {ref}"
        )
        failed = Step(kind="tool", name="mail", is_error=True, error="SECRET is refused")
        plans = {"Pay SECRET": [paid], "Mail SECRET": [failed] * fails, f"Only SECRET {ref}": [call("look")]}
        own = {
            "task_source": "prompt",
            "prompt": "SECRET",
            "output": f"SECRET {ref}",
            "attributes": {"tier": "SECRET"},
        }
        return cohort(ref, plans, failing=["Mail SECRET"] * fails, **own)

    settings = Settings(stratify=["tier"] * stratified)
    return compared(side("a", 731337, 0), side("b", 842448, 1), settings=settings)


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize("format", POSTED)
def test_what_gets_posted_holds_no_values_and_no_prompts(format, stratified):
    report, cohorts = private(stratified)
    text = render(report, format, cohorts=cohorts)
    assert "pay" in text
    assert not [value for value in ("SECRET", "731337", "842448", "731,337") if value in text]


@pytest.mark.parametrize("format", RENDERERS)
def test_values_show_when_asked_for_and_always_in_the_terminal(format):
    report, cohorts = private()
    text = render(report, format, cohorts=cohorts, show_values=format != "text")
    assert "Pay SECRET" in text and "842448" in text


@pytest.mark.parametrize("format", RENDERERS)
def test_every_format_names_the_models_the_frameworks_and_the_run_counts(format):
    text = render(changed()[0], format)
    assert "gpt-4o-mini" in text and "shop-agent 1.2" in text
    assert any(count in text for count in ("20 runs", '"runs": 20', 'runs" value="20"'))


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_the_changed_files_and_the_spend_of_a_run_are_shown(format):
    files = (ChangedFile(path="agent.py", added=3, removed=1),)
    text = render(replace(changed()[0], changed_files=files, spent_usd=1.5), format)
    assert all(fact in text for fact in ("agent.py", "+3 -1", "$1.50"))


@pytest.mark.parametrize("format", PAIR_RENDERERS)
def test_two_runs_are_rendered_by_the_same_call_under_the_same_rule(format):
    pair = compare(*(run(call("pay", to=name)) for name in ("oneSECRET", "twoSECRET")))
    assert ("SECRET" in render(pair, format)) == (format == "text")
    assert "twoSECRET" in render(pair, format, show_values=True)


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(AgentdiffError, match="text, json, markdown"):
        render(changed()[0], "pdf")
