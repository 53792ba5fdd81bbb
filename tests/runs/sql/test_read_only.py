import pytest

from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.scan import Reader
from agentdiff.runs.sql.read_only import read_only_query
from tests.support.comparisons import shop, stored


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "other.csv").write_text("word\nprivate\n")
    stored(folder / "store", shop("main", repeats=1))
    return folder


@pytest.fixture(scope="module")
def reader(folder):
    reader = Reader(folder / "store")
    reader.derive()
    return reader


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("SELECT count(*) FROM runs;", ("4",)),
        ("SELECT count(*) > 0 FROM spans", ("true",)),
        ("SELECT 1 AS a, 2 AS a", ("1", "2")),
        ("WITH t AS (FROM tool_calls) SELECT tool FROM t ORDER BY tool DESC", ("search",)),
        ("SELECT key FROM tool_calls, json_each(arguments) WHERE tool = 'search'", ("query",)),
        ("SHOW TABLES", ("llm_calls",)),
        ("DESCRIBE runs", ("run_key", "VARCHAR", "YES", None, None, None)),
    ],
)
def test_the_views_can_be_read(reader, query, first):
    assert read_only_query(reader, query, 1)[1] == [first]


@pytest.mark.parametrize(
    "query",
    [
        "FROM '{folder}/other.csv'",
        "DESCRIBE '{folder}/other.csv'",
        "FROM read_text('{folder}/other.csv')",
        "FROM glob('{folder}/*')",
        "FROM query('FROM runs')",
        "FROM enable_logging(storage_path = '{folder}/log')",
        "COPY runs TO '{data}'",
        "WITH done AS (COPY runs TO '{data}' (USE_TMP_FILE false)) SELECT 1",
        "SELECT 1; COPY runs TO '{folder}/out.csv'",
        "ATTACH '{folder}/new.db'",
        "SET enable_external_access = true",
        "DROP VIEW runs",
        "",
    ],
)
def test_nothing_is_written_and_no_other_file_is_read(reader, folder, query):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(AgentdiffError, match="views") as refused:
        read_only_query(reader, query.format(folder=folder, data=reader.store.files()[0].path), 10)
    assert "private" not in str(refused.value) and contents() == before


def test_a_query_that_would_not_end_is_stopped(reader):
    with pytest.raises(AgentdiffError, match="was stopped"):
        read_only_query(reader, "SELECT sum(hash(range)) FROM range(1000000000000)", 1, seconds=0.2)
