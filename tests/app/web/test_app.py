import re
from html import unescape
from http.client import HTTPConnection
from pathlib import Path

import pytest

from agentdiff.app import source
from agentdiff.app.web import Source
from agentdiff.app.web.addresses import Query
from agentdiff.app.web.pages import PAGES
from agentdiff.model.run import Step
from agentdiff_collector.access import Access
from agentdiff_collector.store import partition_of
from tests.support.browser import serving
from tests.support.comparisons import cohort, shop, stored
from tests.support.runs import fill, run_spans


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return stored(
        tmp_path_factory.mktemp("store"), shop("base", repeats=30), shop("head", repeats=1)
    ).location


@pytest.fixture(scope="module")
def site(store):
    with serving(store) as address:
        yield address


def ask(site, path, method="GET", **headers):
    connection = HTTPConnection(site.removeprefix("http://"))
    connection.request(
        method, path, headers={name.replace("_", "-"): value for name, value in headers.items()}
    )
    with connection.getresponse() as response:
        response.text = response.read().decode()
    connection.close()
    return response


@pytest.mark.parametrize(
    ("path", "status", "advice"),
    [
        ("/compare?base=bsae&head=head", 400, "Near it: base"),
        ("/compare?base=base", 400, "lacks its &#39;head&#39;"),
        ("/compare?base=base&head=head&since=soon", 400, "is not a time"),
        ("/compare?base=base&head=head&task=refnud", 400, "refund"),
        ("/finding?base=base&head=head&id=f0", 404, "no such finding"),
        ("/task?base=base&head=head&name=x", 404, "not on both sides"),
        ("/run?ref=base&key=0", 404, "has no run"),
        ("/runs?ref=base&page=-1", 400, "not a page number"),
        ("/runs?ref=base&search=nothing", 200, "Clear the filter"),
        ("/../agentdiff.toml", 404, "no such page"),
    ],
)
def test_a_wrong_address_says_what_is_wrong_and_where_to_go(site, path, status, advice):
    response = ask(site, path)
    assert response.status == status
    assert advice in response.text and 'href="/"' in response.text


def test_a_long_list_of_runs_comes_in_pages(site):
    first, second = (ask(site, f"/runs?ref=base&page={number}").text for number in (1, 2))
    assert (first.count('href="/run?'), second.count('href="/run?')) == (100, 20)
    assert "page=2" in first


def test_a_page_past_the_end_is_the_last_page(site):
    text = ask(site, "/runs?ref=base&page=99").text
    assert "Page 2 of 2" in text and text.count('href="/run?') == 20


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    broken = Step(kind="tool", name="pay", arguments={"card": "Visa"}, is_error=True, error="Gateway timeout")
    found = Step(kind="tool", name="look", arguments={}, output="Order shipped from Lisbon")
    runs = cohort("main", {"a": [broken], "b": [found], "c": []}, repeats=1, failing=["c"], prompt="Hello")
    return Source(store=str(stored(tmp_path_factory.mktemp("store"), runs).location))


@pytest.mark.parametrize(
    ("parameters", "tasks"),
    [
        ("failed=1", "c"),
        ("failed=0", "cba"),
        ("errors=on", "a"),
        ("search=lisbon", "b"),
        ("search=TIMEOUT", "a"),
        ("search=visa", "a"),
        ("search=hello&failed=on", "c"),
        ("search=null", ""),
    ],
)
def test_the_list_of_runs_is_narrowed_by_outcome_errors_and_any_text(mixed, parameters, tasks):
    text = PAGES["/runs"](mixed, Query(f"ref=main&{parameters}"))
    assert "".join(re.findall(r'class="wraps" title="(.)"', text)) == tasks
    assert ("pay: Gateway timeout" in text) == ("a" in tasks)


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_nothing_can_be_written(site, method):
    assert ask(site, "/compare", method).status == 405


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://site.example"}, {"Host": "site.example"}, {"Sec_Fetch_Site": "cross-site"}],
)
def test_other_sites_are_refused(site, headers):
    assert ask(site, "/", **headers).status == 403


def test_a_page_may_not_run_scripts_or_be_framed(site):
    policy = ask(site, "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy


def test_a_token_guards_all_but_the_health_check(store):
    with serving(store, access=Access(tokens=("sesame",))) as address:
        assert ask(address, "/").status == 401
        assert ask(address, "/", Authorization="Bearer sesame").status == 200
        assert ask(address, "/healthz").status == 200


def test_a_damaged_file_is_named_on_every_visit(tmp_path):
    sound = {file.path for file in stored(tmp_path, shop("main", repeats=1)).files()}
    [added] = {file.path for file in stored(tmp_path, shop("main", repeats=2)).files()} - sound
    Path(added).write_text("not Parquet")
    with serving(tmp_path) as address:
        pages = [ask(address, "/runs?ref=main").text for _ in range(2)]
    assert all("is damaged" in page and "4 runs of main" in page for page in pages)


def test_a_page_follows_the_store_or_says_that_it_is_out_of_date(tmp_path, monkeypatch):
    store = fill(tmp_path, *(run_spans(ref, at=at) for ref in "ab" for at in range(6)))
    failing = [span for at in range(40) for span in run_spans("b", at=at, root={"agentdiff.passed": False})]
    web, whole, filtered = (
        Source(store=str(tmp_path)),
        Query("base=a&head=b"),
        Query("base=a&head=b&task=refund"),
    )
    monkeypatch.setattr(source, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(source, "_REUSE", 10**6)
    first = web.comparison(whole.question(), whole)

    store.append(failing)

    assert web.comparison(filtered.question(), filtered).page.report.verdict == "red"
    assert web.comparison(whole.question(), whole).page is first.page
    assert "out of date" in PAGES["/compare"](web, whole)
    assert "out of date" not in PAGES["/compare"](web, filtered)
    store.volume.remove([file.key for file in store.files() if file.partition == partition_of("a")][:1])
    assert web.comparison(whole.question(), whole).page.report.base.runs == 5


def test_a_large_body_is_left_off_the_runs_page_and_has_a_page_of_its_own(tmp_path, monkeypatch):
    fill(tmp_path, run_spans(chat={"history": "a long story"}))
    web = Source(store=str(tmp_path))
    query = Query(f"ref=main&key={web.reader().runs('main')[0].key}")
    assert "a long story" in PAGES["/run"](web, query)

    monkeypatch.setattr("agentdiff.app.web.pages._INLINE_BYTES", 0)
    page = PAGES["/run"](web, query)

    assert "a long story" not in page
    opened = [PAGES["/record"](web, Query(unescape(link))) for link in re.findall(r'"/record\?(.*?)"', page)]
    assert ["a long story" in each for each in opened] == [False, True, False]


def test_the_page_of_refs_gives_each_task_the_same_weight(tmp_path):
    failing = [run_spans(task="suspect", at=at, root={"agentdiff.passed": False}) for at in range(9)]
    fill(tmp_path, *failing, *(run_spans(task=task) for task in "abc"))

    cells = re.findall(r"<td data-label.*?>(.*?)<", PAGES["/"](Source(store=str(tmp_path)), Query("")))
    assert cells[:3] == ["12", "4", "75%"]
