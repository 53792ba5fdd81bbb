"""Inputs rebuilt from public bug reports, each with a query and its right answer."""

import json

from tests.support.places import SHARED, needs_shared

CASES = SHARED / "cases"


@needs_shared
def test_each_reported_input_gives_its_right_values(cli):
    for case in json.loads((CASES / "cases.json").read_text()):
        store = ("--store", case["name"])
        assert cli("ingest", CASES / f"{case['name']}.json", "--ref", "case", *store).returncode == 0
        found = json.loads(cli("sql", case["sql"], "--format", "json", *store).stdout)
        assert found == case["expected"], case["name"]
