import json

from tests.importers.traces.test_written import written


def test_fingerprints_keep_every_count_of_an_imported_run(cli):
    key = {"AGENTDIFF_FINGERPRINT_KEY": "a key that is long enough"}
    assert cli("ingest", written("inspect.eval"), "--redact", "content", env=key).returncode == 0
    query = "select llm_calls, tool_calls, input_tokens from runs"
    (row,) = json.loads(cli("sql", query, "--format", "json").stdout)
    assert list(row.values()) == [4, 3, 938]
