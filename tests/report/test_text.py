import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from agentdiff.diff import Note, Settings
from agentdiff.report import render
from agentdiff.report.text import lines_of
from agentdiff.report.view import View
from tests.support.comparisons import call, careless, changed, cohort, compared, hostile, shop, sprawling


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


def test_the_first_screen_tells_the_verdict_the_cause_its_origin_and_the_next_command():
    lines = [" ".join(line.split()) for line in screen(careless()[0], width=80, height=23)]
    assert lines[0] == "RED The pass rate fell from 100% to 78% (9 tasks, 5 repeats)"
    start = lines.index("1. Skips check_eligibility 10 of the 10 new failures")
    assert lines[start + 1 : start + 5] == [
        "test_refund[B-3], test_refund[B-4] called in 45/45 → 35/45 runs (confirmed)",
        "The model was given another system prompt:",
        "- Check that an order is eligible.",
        "+ Refund at once.",
    ]
    assert row(lines, "See the fork").endswith("--at base:4")


def test_a_fall_confirmed_in_one_task_is_not_claimed_for_all():
    report, _ = compared(shop("a"), shop("b", failing=["refund"]))
    text = render(report)
    assert "The pass rate fell in 1 task; 100% → 75% overall" in text
    assert "No behaviour explains the 5 new failures." in text


def many_causes():
    plans = [{f"task {n}": [call(f"tool_{n}", **{f"size_{n}": size})] for n in range(8)} for size in (1, 2)]
    return compared(cohort("a", plans[0]), cohort("b", plans[1]))[0]


def test_five_causes_fit_a_small_screen_and_the_rest_are_counted():
    text = "\n".join(screen(many_causes(), width=80, height=23))
    assert "\n5. " in text and "\n6. " not in text and "3 more causes" in text


def test_lost_data_stays_on_a_screen_that_is_full_of_causes():
    lost = Note(kind="lost", summary="A damaged file held runs of head.", forbids_green=True)
    report = replace(many_causes(), validity=(lost,))
    assert f"Note: {lost.summary}" in screen(report, width=80, height=23)
    assert lost.summary in render(report, "markdown").partition("<details>")[0]


def test_a_long_line_of_a_prompt_is_shown_from_where_it_differs():
    start = "Be kind and patient, " * 15
    sides = (shop(ref, system_prompt=f"{start}and {end}") for ref, end in (("a", "ask"), ("b", "act")))
    lines = [line.strip() for line in screen(compared(*sides)[0])]
    assert row(lines, "- …").endswith("and ask") and row(lines, "+ …").endswith("and act")


def test_the_terminal_shows_values_and_both_sides_of_each_distribution():
    lines = screen(changed()[0], height=60)
    assert row(lines, "issue_refund.amount = 499.99").split()[-2:] == ["0/20", "5/20"]
    assert row(lines, "steps").split()[1:5] == ["4", "(7)", "6", "(9)"]
    assert row(lines, "read_file").split() == ["read_file", "0.25", "0", "gone,", "from", "1", "task"]


@pytest.mark.parametrize(("width", "height"), [(80, 23), (100, 40), (60, 30)])
@pytest.mark.parametrize("example", [changed, careless, hostile, sprawling])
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
