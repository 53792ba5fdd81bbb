import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.model import numbers
from agentdiff.report import render
from agentdiff.report.html.strips import Dots, strip
from tests.support.browser import chromium, injected, open_everything, sticks_out, watched_page
from tests.support.comparisons import HOSTILE, changed, compared, hostile, sprawling
from tests.support.simulate import FLAKY


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with watched_page(browser, offline=True) as opened:
        yield opened


@pytest.fixture
def show(page, tmp_path):
    def show(report, cohorts, *, show_values=True):
        file = tmp_path / "report.html"
        file.write_text(render(report, "html", cohorts=cohorts, show_values=show_values), encoding="utf-8")
        page.goto(file.as_uri())

    return show


def test_one_offline_file_leads_with_the_verdict_and_its_causes(page, show):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(*changed())
    assert requests == [page.url]
    assert page.locator("h1").inner_text().startswith("YELLOW")
    causes = page.locator(".cause")
    assert causes.count() == 3 and causes.last.bounding_box()["y"] < page.viewport_size["height"]
    assert page.locator(".finding").count() == 3


def test_the_grid_the_dots_the_graph_and_the_values_show_the_changes(page, show):
    show(*changed())
    assert page.locator(".grid tr", has_text="refund").get_by_label("Arguments: confirmed").count() == 1
    assert page.locator(".grid tr", has_text="greeting").locator(".mark a").count() == 0
    for metric in ("input tokens", "cost", "duration"):
        chart = page.locator("figure", has_text=metric).first
        assert [chart.locator(f".{side} circle").count() for side in ("base", "head")] == [20, 20]
    notes = page.locator("figure:has(.graph)", has_text="notes").first
    assert notes.locator(".node.lost text").text_content() == "− read_file"
    assert notes.locator(".node.gained text").text_content() == "+ grep"
    assert page.locator("tr:has(.bar)", has_text="499.99").first.inner_text().split() == [
        "499.99",
        "0/5",
        "5/5",
    ]


def test_the_keyboard_leads_from_a_cause_to_its_pair_opened_at_the_fork(page, show):
    show(*changed())
    page.locator(".cause", has_text="issue_refund").get_by_role("link", name="See the fork").press("Enter")
    pair = page.locator(":target")
    assert pair.locator("tbody tr:visible").first.inner_text().startswith("Fork: issue_refund")
    assert pair.locator("mark").all_inner_texts() == ["amount = 49.99", "amount = 499.99"]
    assert not pair.get_by_text("lookup_order").first.is_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert pair.get_by_text("lookup_order").first.is_visible()


def test_the_page_follows_the_dark_theme_and_marks_a_lost_path_without_colour(page, show):
    show(*changed())
    brightness = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        brightness[scheme] = int(
            re.search(r"\d+", page.evaluate("getComputedStyle(document.body).background"))[0]
        )
    assert brightness["dark"] < 50 and brightness["light"] > 200
    dashes = "line => getComputedStyle(line).strokeDasharray"
    assert page.locator(".lost .line").first.evaluate(dashes) != "none"
    assert page.locator(".gained .line").first.evaluate(dashes) == "none"


def test_hostile_text_is_text_and_fits_a_phone(page, show):
    page.set_viewport_size({"width": 320, "height": 700})
    show(*hostile())
    open_everything(page)
    text = page.locator("main").inner_text()
    assert injected(page) == 0 and not sticks_out(page)
    assert all(harm in text for harm in HOSTILE[:5]) and "\u202e" not in text


def test_no_path_is_coloured_when_nothing_changed():
    report, cohorts = compared(FLAKY.cohort("a", 5), FLAKY.cohort("b", 5))
    text = render(report, "html", cohorts=cohorts)
    assert 'class="edge kept"' in text and not re.search('class="edge (lost|gained)"', text)


def test_a_report_of_many_findings_is_bounded():
    report, cohorts = sprawling()
    assert len(render(report, "html", cohorts=cohorts, show_values=True).encode()) < 1_000_000


def dots(values):
    return Dots(values, lambda _: ("a run", None))


def test_a_lone_run_among_ten_thousand_is_still_drawn_and_the_chart_stays_small():
    svg = strip(dots([100] * 9999 + [900]), dots(range(250)), numbers.count).svg
    base, head = (path.get("d") for path in ElementTree.fromstring(svg).iterfind(".//*[@class='dots']"))
    assert (base.count("M"), head.count("M")) == (2, 250) and len(svg) < 10_000


@pytest.mark.parametrize("zeros", [0, 10])
def test_a_skewed_distribution_is_spread_over_its_axis(zeros):
    values = [0] * zeros + [200 + 6 * n for n in range(140)] + [1500 + 300 * n for n in range(30)]
    drawn = strip(dots(values), dots([]), numbers.count)
    xs = [float(circle.get("cx")) for circle in ElementTree.fromstring(drawn.svg).iter("circle")]
    assert drawn.logarithmic and xs == sorted(xs) and len(set(xs[: zeros + 1])) == 1 + bool(zeros)
    assert max(sum(x <= other <= x + 27 for other in xs) for x in xs) < len(xs) / 2


def test_an_even_distribution_keeps_a_linear_axis():
    assert not strip(dots(range(1, 100)), dots(range(50, 150)), numbers.count).logarithmic


@given(st.lists(st.just(0) | st.floats(1e-9, 1e18) | st.floats(-1e3, -1e-3), min_size=1, max_size=9))
def test_every_dot_lies_inside_its_chart_whatever_the_numbers(values):
    circles = list(ElementTree.fromstring(strip(dots(values), dots([]), numbers.count).svg).iter("circle"))
    assert len(circles) == len(values)
    assert all(-0.5 <= float(circle.get("cx")) <= 270 for circle in circles)
