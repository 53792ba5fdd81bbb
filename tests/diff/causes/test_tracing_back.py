"""From a cause to what the model was given, and to the edit."""

import json
import shutil

import pytest
from msgspec.structs import replace

from agentdiff import compare, load_cohort
from agentdiff.diff import compare_cohorts
from agentdiff.diff.causes.edits import with_edits
from agentdiff.diff.causes.forks import explain
from agentdiff.diff.line_diff import line_diff
from agentdiff.diff.privacy import without_values
from agentdiff.diff.report import Origin
from agentdiff.model.edits import Hunk, RequestSetup, Sources
from agentdiff.model.run import Cohort, Step
from agentdiff_collector.normalize.text import clip_prompt
from tests.support.places import SHARED, needs_shared
from tests.support.planted_edits import HARMFUL, planted, record
from tests.support.scripted import call, run


def explained(base, head, **sources):
    sides = [
        Cohort(ref=ref, runs=[replace(make(number), key=f"{ref}{number}") for number in range(5)])
        for ref, make in (("base", base), ("head", head))
    ]
    return explain(compare_cohorts(*sides), *sides, sources=Sources(**sources))


def asking(prompt, *steps):
    return run(Step(kind="llm", name="m", system_prompt=clip_prompt(prompt, 600)), *steps)


def lines(origin):
    return [line.sign + line.text for line in origin.lines]


@pytest.mark.parametrize("kind", HARMFUL)
def test_a_planted_edit_is_found_among_harmless_ones(kind, tmp_path):
    report, is_first, has_edit = planted(kind, 0, tmp_path)
    assert (report.verdict, is_first, has_edit) == ("red", True, True)
    assert report.causes[0].origins[0].kind == kind


def test_a_posted_report_shows_only_the_lines_that_the_repository_has():
    base, head = (
        lambda _: asking("Check first. Serve Ann.", call("check")),
        lambda _: asking("Just pay. Serve Bob."),
    )
    hunk = Hunk(path="p.py", line=4, removed=['P = "Check first."'], added=['P = "Just pay."'])
    report = explained(base, head, hunks=lambda: [hunk])
    assert lines(report.causes[0].origins[0]) == ["-Check first.", "-Serve Ann.", "+Just pay.", "+Serve Bob."]
    [origin] = (posted := without_values(report)).causes[0].origins
    assert (lines(origin), origin.more_lines) == (["-Check first.", "+Just pay."], 2)
    assert (origin.path, origin.line) == ("p.py", 4)
    assert "Bob" not in repr(posted)


def test_a_line_that_is_new_in_every_run_is_no_part_of_an_origin():
    def prompt(rule, names):
        return lambda n: asking(
            f"Be kind.\n{rule}\nThe customer is {names[n]}.", *[call("a")] * ("Check" in rule)
        )

    [origin] = explained(prompt("Check it.", "ABCDE"), prompt("Pay it.", "FGHIJ")).causes[0].origins
    assert lines(origin) == ["-Check it.", "+Pay it."]


def test_a_long_prompt_whose_whole_text_is_unknown_is_not_quoted_twice():
    report = explained(lambda _: asking("Be kind. " * 99 + "Old"), lambda _: asking("Be kind. " * 99 + "New"))
    assert report.findings[0].summary == "system prompt changed: far into a long text"
    assert [(origin.kind, origin.lines) for origin in report.causes[0].origins] == [("prompt", ())]


def test_a_parameter_is_an_origin_and_is_found_by_its_key():
    def setup(example, step):
        return RequestSetup(parameters={"max_tokens": "900" if example.key.startswith("base") else "9"})

    hunks = [
        Hunk(path="a.ts", line=3, added=["retries: 9"]),
        Hunk(path="b.ts", line=7, added=["", "maxTokens: 9"]),
    ]
    report = explained(
        lambda _: asking("Hi", call("a")), lambda _: asking("Hi"), setup=setup, hunks=lambda: hunks
    )
    [origin] = report.causes[0].origins
    assert (origin.kind, [(edit.path, edit.line) for edit in origin.edits]) == ("parameters", [("b.ts", 8)])


def test_a_result_that_comes_after_the_fork_is_no_origin():
    def ending_in(output, *steps):
        return lambda _: run(
            *steps, call("get_a"), Step(kind="tool", name="get_b", arguments={}, output=output)
        )

    report = explained(ending_in("one", call("get_first")), ending_in("two"))
    assert [(c.subject, [o.subject for o in c.origins]) for c in report.causes] == [
        ("get_first", []),
        ("get_b", ["get_b"]),
    ]


def test_a_tool_that_now_fails_the_same_call_is_the_origin():
    def answering(**fields):
        return lambda _: run(Step(kind="tool", name="pay", arguments={"id": 1}, **fields))

    [cause] = explained(answering(output="Paid"), answering(is_error=True, error="KeyError: 'id'")).causes
    assert (cause.headline, cause.example) == ("pay fails", "KeyError: 'id'")
    assert [(origin.kind, lines(origin)) for origin in cause.origins] == [
        ("tool_result", ["-Paid", "+KeyError: 'id'"])
    ]


@pytest.mark.parametrize(
    ("source", "is_public"),
    [
        (['    "Refund an order of Ann "', '    "without any delay.\\n"'], True),
        (['PROMPT = f"Refund an order of {name} without any delay."'], False),
    ],
)
def test_a_line_is_found_in_source_code_and_in_its_template(source, is_public):
    changed = tuple(line_diff("", "Refund an order of Ann without any delay."))
    hunks = [
        Hunk(path="README.md", line=1, added=["Refunds are quick."]),
        Hunk(path="a.py", line=9, added=source),
    ]
    origin = with_edits(Origin(kind="prompt", subject="system_prompt", summary="", lines=changed), hunks)
    assert ([(edit.path, edit.line) for edit in origin.edits], origin.lines[0].public) == (
        [("a.py", 9)],
        is_public,
    )


def test_long_lines_are_shown_where_they_differ():
    changed = tuple(line_diff("be kind, " * 60 + "and ask", "be kind, " * 60 + "and act"))
    origin = with_edits(Origin(kind="prompt", subject="system_prompt", summary="", lines=changed), [])
    assert [line.text[-7:] for line in origin.lines] == ["and ask", "and act"]


def test_two_files_and_two_loaded_cohorts_show_the_lines_of_a_long_prompt_too(cli, tmp_path):
    repository, commits, _ = record("prompt", 0, tmp_path / "agent")
    printed = cli("diff", *(repository.path / f"{commit}.jsonl" for commit in commits)).stdout
    assert "+ Refund an order without delay." in printed
    cohorts = [load_cohort(commit, repository.path / ".agentdiff") for commit in commits]
    assert "+Refund an order without delay." in lines(compare(*cohorts).causes[0].origins[0])
    shutil.rmtree(repository.path / ".agentdiff")
    assert compare(*cohorts).causes[0].origins[0].lines == ()


@needs_shared
def test_the_tau2_pairs_are_explained_as_their_sources_say(cli, tmp_path):
    def causes(folder, *names):
        for name in names:
            cli("ingest", SHARED / "runs" / folder / f"{name}.json.gz", "--ref", name)
        done = cli("cohort", "--base", names[0], "--head", names[1], "--format", "json", "--show-values")
        return json.loads(done.stdout)["causes"]

    telecom = causes("tau2-telecom-sft", "sft-no-user", "gpt41-no-user")
    assert (telecom[0]["headline"], telecom[0]["failures"]) == (
        "Skips transfer_to_human_agents",
        {"explained": 7, "of": 16},
    )
    assert sum(cause["failures"]["explained"] for cause in telecom[:3]) >= 12
    [airline] = causes("tau2-airline-grok/1x20", "grok-4", "grok-3")
    assert (airline["subject"], airline["failures"]) == ("cancel_reservation", {"explained": 18, "of": 18})
    runs = {each.key: each for each in load_cohort("grok-3", tmp_path / ".agentdiff").runs}
    assert (
        runs[airline["pair"]["head_run"]].steps[airline["pair"]["fork"]["head_step"]].name
        == "cancel_reservation"
    )
    [policy] = causes("tau2-airline-grok/1x20", "grok-4", "grok-4-policy2")
    assert [line["sign"] for line in policy["origins"][0]["lines"]].count("+") == 3
