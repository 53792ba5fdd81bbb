"""The server as a process of its own, driven by the SDK's client over standard input and output."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.comparisons import call, changed, cohort, stored

mcp = pytest.importorskip("mcp")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    long = cohort("long", {"語": [call("look", page=n, text="語" * 500) for n in range(200)]}, repeats=1)
    stored(folder / ".agentdiff", *changed()[1], long)
    return folder


@pytest.fixture(scope="module")
def session(folder):
    from anyio.from_thread import start_blocking_portal

    command = mcp.StdioServerParameters(command=sys.executable, args=["-m", "agentdiff", "mcp"], cwd=folder)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(mcp.Client(command)) as client:
        yield portal, client


@pytest.fixture
def ask(session):
    portal, client = session

    def ask(tool, *, fails=False, **arguments):
        result = portal.call(client.call_tool, tool, arguments)
        [content] = result.content
        assert result.is_error == fails, content.text
        assert len(content.text.encode()) < 6000
        return content.text

    return ask


def test_every_tool_is_described_and_read_only(session):
    portal, client = session
    tools = portal.call(client.list_tools).tools
    assert [tool.name for tool in tools] == ["refs", "compare", "causes", "run", "pair", "sql"]
    assert all(tool.description and tool.annotations.read_only_hint for tool in tools)


def test_a_comparison_has_the_verdict_and_the_findings_and_can_be_narrowed(ask):
    assert "base,20,4,1.0," in ask("refs")
    text = ask("compare", base="base", head="head")
    assert "YELLOW" in text and "matched 4 of 4 tasks" in text and "49.99 -> 499.99" in text
    assert "matched 1 of 1 tasks" in ask("compare", base="base", head="head", where=["task=ref*"])


def test_each_cause_gives_the_arguments_that_open_its_pair(ask):
    text = ask("causes", base="base", head="head")
    story = text[text.index("Passes another amount to issue_refund") :]
    arguments = dict(re.findall(r"(\w+)=(\S+)", re.search("See the fork: pair (.*)", story)[1]))
    assert "Fork at step 4: issue_refund is given other arguments" in ask("pair", **arguments)


def test_a_pair_opens_at_its_fork(ask):
    keys = ask("sql", query="SELECT min(run_key) FROM runs WHERE task = 'refund' GROUP BY ref ORDER BY ref")
    base, head = keys.splitlines()[1:]
    assert "amount: 49.99 → 499.99" in ask("pair", base_run=base, head_run=head, at=4)
    assert "has no step 40" in ask("pair", base_run=base, head_run=head, at="40", fails=True)


def test_a_long_run_comes_in_pages(ask):
    key = ask("sql", query="SELECT run_key FROM runs WHERE ref = 'long'").splitlines()[1]
    last = int(re.search(r"Page 1 of (\d+)", ask("run", key=key))[1])
    assert '"page": 199' in ask("run", key=key, page=last - 1) + ask("run", key=key, page=last)
    assert f"The last is {last}" in ask("run", key=key, page=last + 1, fails=True)


def test_a_long_result_says_how_much_of_it_is_shown(ask):
    *lines, last = ask("sql", query="SELECT tool, arguments FROM tool_calls WHERE ref = 'long'").splitlines()
    assert last == f"These are the first {len(lines) - 1} rows, and there are more."


def test_a_mistake_is_an_error_that_names_the_cure_and_the_server_goes_on(ask, folder):
    assert "Near it: base" in ask("compare", base="bsae", head="head", fails=True)
    assert "read-only" in ask("sql", query="COPY runs TO 'out.csv'", fails=True)
    assert not Path(folder, "out.csv").exists()
    assert ask("sql", query="SELECT count(*) AS n, NULL AS x FROM runs") == "n,x\n41,NULL"
