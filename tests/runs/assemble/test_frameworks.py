"""The same three conversations, in every framework and under every instrumentor."""

import json
import random
import sys

import pytest

from tests.runs.assemble.spans import outline, records_in, runs
from tests.support.frameworks import EXAMPLES, installed, recorded
from tests.support.recipes import CAPTURES, RECIPES

SERVED = json.loads((CAPTURES / "served.json").read_text())


def check(recipe, records, served):
    found = runs(*records)
    shelf, novel, *renewal = found
    steps = [step for run in found for step in run.steps]
    requests = [step for step in steps if step.kind == "llm"]

    tasks = ["Are Emma and Ulysses on the shelf?", "Recommend a novel.", "Please renew my loan."]
    assert [run.task for run in found] == tasks + ["It is loan L-7."] * ("turns" in recipe.lacks)
    assert [shelf.output, novel.output, renewal[-1].output] == [
        "Only Emma is.",
        "Try Emma.",
        "It is renewed.",
    ]
    assert {run.agent for run in found} == {None if "agent" in recipe.lacks else recipe.agent}
    assert all(run.cost_usd and not run.incomplete and not run.error for run in found)

    assert sum(run.llm_calls for run in found) == served["requests"]
    assert sum(run.input_tokens for run in found) == served["input_tokens"]
    assert sum(run.output_tokens for run in found) == served["output_tokens"]
    if "cache" in recipe.lacks:
        assert {run.cache_read_tokens for run in found} == {None}
    else:
        assert sum(run.cache_read_tokens or 0 for run in found) == served["cached_tokens"]

    calls = [json.dumps([step.name, step.arguments], sort_keys=True) for step in steps if step.kind == "tool"]
    assert sorted(calls) == sorted(json.dumps(call, sort_keys=True) for call in served["calls"])
    failed = [step.arguments for step in steps if step.is_error]
    assert failed == [{"title": "Ulysses"}] or ("errors" in recipe.lacks and not failed)
    together = [step.arguments["title"] for step in steps if step.parallel is not None]
    assert sorted(together) == ["Emma", "Ulysses"]

    assert [step.name for step in steps if step.kind == "agent"] == ["critic"]
    assert [step.agent for step in requests if step.parent is not None] == ["critic"]
    assert "  agent critic" in outline(novel)
    assert [step.turn for step in requests[-3:]] == ([0, 0, 0] if "turns" in recipe.lacks else [0, 1, 1])
    return found


@pytest.mark.parametrize("name", RECIPES)
def test_a_capture_gives_what_the_model_served_whole_or_shuffled(name):
    records = records_in(CAPTURES / f"{name}.jsonl.gz")
    found = check(RECIPES[name], records, SERVED[name])
    random.Random(0).shuffle(records)
    assert runs(*records) == found


@pytest.mark.parametrize("name", ["pydantic-ai", "langgraph-openllmetry", "openai-agents-openinference"])
def test_a_recipe_works_with_the_frameworks_that_are_installed(name, tmp_path):
    recipe = RECIPES[name]
    check(recipe, *recorded(recipe, [sys.executable, EXAMPLES / recipe.file, *recipe.arguments], tmp_path))


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_works_with_the_latest_releases(name, tmp_path):
    recipe = RECIPES[name]
    check(recipe, *recorded(recipe, installed(recipe, tmp_path), tmp_path))


def test_every_example_is_a_recipe():
    agents = {path.name for path in EXAMPLES.glob("*_*.*") if path.is_file()}
    assert agents == {recipe.file for recipe in RECIPES.values()}


def other(name):
    return runs(*records_in(CAPTURES / "others" / f"{name}.jsonl.gz"))


def test_a_handoff_is_a_call_and_then_a_subagent_that_gives_the_answer():
    run = other("handoff")[1]
    assert outline(run) == [
        "llm",
        "tool find_book",
        "llm",
        "tool transfer_to_critic",
        "agent critic",
        "  llm",
    ]
    assert (run.agent, run.output) == ("librarian", "Try Emma.")


def test_early_adk_is_read_from_its_own_attributes():
    shelf, novel, renewal = other("adk-1.14")
    assert [(call.arguments["title"], call.is_error) for call in shelf.tool_calls] == [
        ("Emma", False),
        ("Ulysses", True),
    ]
    assert outline(novel)[3:6] == ["tool critic", "  agent critic", "    llm"]
    assert (renewal.task, renewal.llm_calls) == ("Please renew my loan.", 3)


def test_llamaindex_is_read_from_its_own_exporter():
    shelf, novel, _ = other("llamaindex-own")
    assert (shelf.llm_calls, shelf.input_tokens, shelf.cache_read_tokens) == (2, 476, 128)
    assert [(call.arguments["title"], call.is_error) for call in shelf.tool_calls] == [
        ("Emma", False),
        ("Ulysses", True),
    ]
    assert "  agent critic" in outline(novel)


def test_a_loop_with_no_span_around_it_is_joined_by_its_call_ids():
    shelf = other("bare-requests")[0]
    assert outline(shelf) == ["llm", "tool find_book", "tool find_book", "llm"]
    assert (shelf.tool_calls[0].output, shelf.output, len(shelf.trace_ids)) == (
        "Shelf 12",
        "Only Emma is.",
        2,
    )
    assert {step.turn for step in shelf.steps} == {0}


def test_agents_that_report_only_their_usage_keep_it_subagents_too():
    novel = other("agno-usage-only")[1]
    assert (novel.task, novel.input_tokens, novel.output_tokens) == ("Recommend a novel.", 995, 59)


def test_pydantic_evals_cases_are_runs_with_outcomes_and_without_the_judge():
    refund, greeting = other("pydantic-evals")
    assert (refund.task, refund.llm_calls, refund.input_tokens, refund.passed) == ("refund", 2, 200, True)
    assert (greeting.task, greeting.llm_calls, greeting.input_tokens) == ("greeting", 1, 100)
    assert refund.scores == {"EqualsExpected": 1, "LLMJudge_pass": 1, "politeness": 0.9}
    assert (refund.agent, outline(refund)) == ("shop", ["llm", "tool issue_refund", "llm"])


def test_promptfoo_tests_are_runs_with_outcomes_and_without_the_grader():
    refund, greeting = sorted(other("promptfoo"), key=lambda run: -run.llm_calls)
    assert (refund.input_tokens, refund.passed, greeting.input_tokens) == (200, True, 100)
    assert refund.scores == {"contains": 1, "llm-rubric": 0.9}


def test_eve_gives_its_skills_subagents_and_turns():
    refund, greeting = sorted(other("eve"), key=lambda run: -run.llm_calls)
    assert (refund.llm_calls, refund.input_tokens) == (6, 530)
    assert [step.skill for step in refund.steps if step.skill] == ["refund-policy"]
    assert [step.name for step in refund.steps if step.kind == "agent"] == ["auditor"]
    assert {step.turn for step in refund.steps} == {0}
    assert ([step.turn for step in greeting.steps], greeting.input_tokens) == ([0, 1], 200)


def test_claude_code_gives_its_skills_and_a_subagents_own_calls():
    (run,) = other("claude-code")
    assert (run.llm_calls, run.input_tokens, run.cache_read_tokens) == (6, 6645, 6000)
    assert run.cost_usd == pytest.approx(0.005985)
    assert [step.skill for step in run.steps if step.skill] == ["shelving"]
    assert outline(run)[6:] == ["tool Agent", "  agent critic", "    llm", "    tool Read", "    llm", "llm"]
