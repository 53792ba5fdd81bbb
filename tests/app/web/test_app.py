from http.client import HTTPConnection
from pathlib import Path

import pytest

from agentdiff_collector.access import Access
from tests.support.browser import serving
from tests.support.comparisons import shop, stored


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
