import pytest
from rich.cells import cell_len

from agentdiff.diff import Settings
from agentdiff.report import render
from agentdiff.report.text import lines_of
from agentdiff.report.view import View
from tests.support.comparisons import call, changed, cohort, compared, hostile, shop, sprawling


def screen(report, **size):
    return [line.plain for line in lines_of(View.of(report, show_values=True), **size)]


def row(lines, label):
    return next(line for line in lines if line.startswith(label))


def test_the_verdict_comes_first_and_then_the_findings_worst_first():
    report, _ = changed()
    text = render(report)
    assert text.startswith(" YELLOW ")
    assert "matched 4 of 4 tasks" in text
    places = [text.index(finding.id) for finding in report.findings]
    assert len(places) == 3 and places == sorted(places)


def test_the_terminal_shows_values_and_both_sides_of_each_distribution():
    lines = screen(changed()[0])
    assert row(lines, "issue_refund.amount = 499.99").split()[-2:] == ["0/20", "5/20"]
    assert row(lines, "steps").split()[1:5] == ["4", "(7)", "6", "(9)"]
    assert row(lines, "read_file").split() == ["read_file", "0.25", "0", "gone,", "from", "1", "task"]


@pytest.mark.parametrize(("width", "height"), [(80, 23), (100, 40), (60, 30)])
@pytest.mark.parametrize("example", [changed, hostile, sprawling])
def test_any_report_fits_one_screen(example, width, height):
    lines = screen(example()[0], width=width, height=height)
    assert len(lines) <= height
    # A command stays whole, so that it can be copied.
    assert max(cell_len(line) for line in lines if ": agentdiff " not in line) <= width


def test_findings_that_do_not_fit_are_counted():
    report, _ = sprawling()
    text = "\n".join(screen(report, width=80, height=23))
    shown = sum(finding.id in text for finding in report.findings)
    assert shown >= 3 and f"{len(report.findings) - shown} more findings" in text


def test_everything_lists_each_task_with_its_own_distributions():
    lines = screen(changed()[0], height=None)
    assert sorted(line.split()[1] for line in lines if line.startswith("──")) == [
        "capital",
        "greeting",
        "notes",
        "refund",
    ]
    refund = lines[lines.index(row(lines, "── refund")) :]
    assert row(refund, "issue_refund.amount = 499.99").split()[-2:] == ["0/5", "5/5"]


def test_noise_is_a_tilde_and_green_says_what_it_could_have_seen():
    report, _ = compared(shop("a"), shop("b"))
    lines = screen(report, width=200)
    assert lines[0].startswith(" GREEN ")
    assert all(row(lines, metric).endswith("~") for metric in ("input tokens", "cost", "duration"))
    assert report.power.summary in lines


def test_a_number_that_moved_in_one_task_only_is_not_called_noise():
    steady = {f"task {number}": [call("look")] for number in range(30)}
    report, _ = compared(
        *(cohort(ref, steady | {"x": [call("look")] * n}) for ref, n in (("a", 1), ("b", 3)))
    )
    assert row(screen(report), "input tokens").endswith("+7%, from 1 task")


def test_too_few_runs_says_how_to_get_more():
    report, _ = compared(shop("a", repeats=2), shop("b", buggy=True, repeats=2))
    text = render(report)
    assert "suspected: " in text
    assert f"agentdiff exec --runs {report.findings[0].more_runs} -- COMMAND" in text


def test_an_accepted_finding_still_shows_with_its_reason():
    report, cohorts = changed()
    accepted, _ = compared(*cohorts, settings=Settings(accepted={report.findings[0].id: "more thorough"}))
    text = render(accepted)
    assert "accepted: " in text and "reason: more thorough" in text
    assert f"accept {report.findings[0].id}" not in text


def test_a_flipped_outcome_is_listed_although_it_proves_nothing():
    report, _ = compared(shop("a", repeats=1), shop("b", repeats=1, failing=["notes"]))
    assert "notes (1/1 → 0/1)" in render(report)


def test_users_text_cannot_drive_the_terminal():
    lines = screen(hostile()[0], height=None)
    assert all(line.replace("\uffff", "").isprintable() for line in lines)
    assert any("\\x1b[2J" in line for line in lines) and any("[bold red]" in line for line in lines)
