import pytest

from tests.support.browser import chromium, injected, open_everything, serving, sticks_out, watched_page
from tests.support.comparisons import HOSTILE, careless, changed, hostile, shop, stored


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("store"), *changed()[1]).location


@pytest.fixture(scope="module")
def site(store):
    with serving(store) as address:
        yield address


def test_two_refs_lead_to_a_finding_to_its_runs_and_to_a_waterfall(page, site):
    page.goto(site)
    page.select_option("[name=base]", "base")
    page.select_option("[name=head]", "head")
    page.get_by_role("button", name="Compare").click()
    page.locator(".finding", has_text="issue_refund").get_by_role("link", name="See its runs").click()
    page.locator("section", has=page.get_by_role("heading", name="head")).get_by_role("link").first.click()
    span = page.locator(".waterfall > details", has_text="execute_tool issue_refund")
    span.locator("summary").first.press("Enter")
    assert '"amount": 499.99' in span.locator(".inside").inner_text()
    page.locator(".waterfall summary").first.press("Enter")
    lefts = [bar.bounding_box()["x"] for bar in page.locator(".track i").all()]
    assert len(lefts) == 6 and lefts[1:] == sorted(set(lefts[1:]))


def test_a_cause_opens_a_passing_and_a_failing_run_at_its_fork_and_nothing_is_cut_on_a_phone(page, tmp_path):
    def cut():
        open_everything(page)
        return page.evaluate(
            """() => [...document.querySelectorAll('.scroll, .card, .name')]
                .filter(each => each.scrollWidth > each.clientWidth + 1)
                .map(each => each.outerHTML.slice(0, 99))"""
        )

    page.set_viewport_size({"width": 320, "height": 700})
    with serving(stored(tmp_path, *careless()[1]).location) as address:
        page.goto(f"{address}/compare?base=base&head=head")
        assert cut() == []
        page.locator(".cause").first.get_by_role("link", name="See the fork").click()
        fork = page.locator("#fork")
        assert fork.inner_text() == "Fork: check_eligibility is left out"
        assert 0 < fork.bounding_box()["y"] < 700
        assert page.locator(".pair thead .toned").all_inner_texts() == ["passed", "failed"]
        assert cut() == [] and page.locator(".turn.user p").all_inner_texts() == ["I want my money back."] * 2
        page.goto(f"{address}/runs?ref=head&failed=1")
        assert cut() == [] and page.locator("h1").inner_text() == "10 runs of head"


def test_a_filter_is_in_the_address_and_survives_the_links(page, site):
    page.goto(f"{site}/compare?base=base&head=head")
    page.get_by_text("Filters").click()
    page.get_by_role("textbox", name="Task").fill("ref*")
    page.get_by_role("textbox", name="Task").press("Enter")
    page.wait_for_url("**task=ref**")
    page.locator(".grid").get_by_role("link", name="refund").click()
    page.get_by_role("link", name="base → head").click()
    assert "matched 1 of 1 tasks" in page.locator(".verdict").inner_text()
    assert page.get_by_role("textbox", name="Task").input_value() == "ref*"


def test_back_restores_the_choice_of_refs_and_a_form_that_agrees_with_its_page(page, site):
    def chosen():
        return [page.locator(f"[name={side}]").input_value() for side in ("base", "head")]

    def compare(base, head):
        page.select_option("[name=base]", base)
        page.select_option("[name=head]", head)
        page.get_by_role("button", name="Compare").click()
        page.wait_for_url(f"**base={base}&head={head}**")

    page.goto(site)
    first = chosen()[::-1]
    compare(*first)
    compare(*first[::-1])
    page.go_back()
    assert chosen() == first
    page.go_back()
    assert page.url == f"{site}/" and chosen() == first


def test_a_slow_page_says_so_and_then_replaces_itself(page, store):
    with serving(store, patience=0.001) as address:
        response = page.goto(f"{address}/compare?base=base&head=head", wait_until="commit")
        assert response.status == 202
        page.get_by_role("heading", name="3 confirmed changes").wait_for()


def test_an_empty_store_says_how_to_fill_it_and_new_runs_show_at_once(page, tmp_path):
    with serving(tmp_path / "store") as address:
        page.goto(address)
        assert "agentdiff exec -- COMMAND" in page.locator("main").inner_text()
        assert not (tmp_path / "store").exists()
        for number, repeats in enumerate((1, 2)):
            stored(tmp_path / "store", shop("main", repeats=repeats, repeat=str(number)))
            page.goto(f"{address}/runs?ref=main")
        assert page.locator("h1").inner_text() == "12 runs of main"


def test_hostile_text_is_text_in_every_view_and_each_fits_a_phone(page, tmp_path):
    base, head = hostile()[1]
    page.set_viewport_size({"width": 320, "height": 700})

    def check():
        page.wait_for_load_state()
        open_everything(page)
        assert (injected(page), sticks_out(page)) == (0, []), page.url
        return page.locator("body").inner_text()

    with serving(stored(tmp_path, base, head).location) as address:
        page.goto(address)
        assert base.ref in check()
        page.get_by_role("link", name=head.ref).click()
        assert HOSTILE[0] in check()
        page.locator("tr", has_text=HOSTILE[1]).get_by_role("link").first.click()
        assert "Waterfall" in check()
        page.goto(address)
        page.get_by_role("button", name="Compare").click()
        for link, heading in (
            (HOSTILE[0], "Runs"),
            ("See its runs", "Runs that"),
            ("Open this pair", "Two runs"),
        ):
            check()
            page.get_by_role("link", name=link).first.click()
            assert heading in check()
        page.locator(".top a").nth(1).click()
        page.locator(".cause .actions a").first.click()
        assert "Two runs of the task" in check()
        page.goto(f"{address}/compare?base={HOSTILE[1]}&head=x&task={HOSTILE[0]}")
        assert HOSTILE[1] in check()
