import json

import jsonschema
import pytest

from agentdiff.report import render
from agentdiff.report.json.cohort import schema
from tests.support.comparisons import changed, cohort, compared, hostile, shop
from tests.support.places import ROOT

PUBLISHED = json.loads((ROOT / "docs/report.schema.json").read_text())


def unmatched():
    return compared(cohort("a", {"x": []}), cohort("b", {"y": []}))


def red():
    return compared(shop("a"), shop("b", failing=["refund", "notes"]))


def test_the_published_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(PUBLISHED)
    assert schema() == PUBLISHED, "run: python scripts/schema.py"


@pytest.mark.parametrize("show_values", [False, True])
@pytest.mark.parametrize("example", [changed, unmatched, red])
def test_real_reports_follow_the_schema_and_have_no_field_beyond_it(example, show_values):
    closed = PUBLISHED | {"additionalProperties": False}
    closed["$defs"] = {
        name: shape | {"additionalProperties": False} for name, shape in closed["$defs"].items()
    }
    document = json.loads(render(example()[0], "json", show_values=show_values))
    assert list(jsonschema.Draft202012Validator(closed).iter_errors(document)) == []


def test_the_fields_that_scripts_rely_on_are_there():
    document = json.loads(render(changed()[0], "json"))
    assert (document["schema_version"], document["verdict"], document["validity"]) == (1, "yellow", [])
    assert {"ref": "base", "runs": 20, "tasks": 4, "pass_k": [1] * 5}.items() <= document["base"].items()
    [argument] = [finding for finding in document["findings"] if finding["kind"] == "argument"]
    expected = {"task": "refund", "subject": "issue_refund.amount", "tool": "issue_refund", "path": "amount"}
    assert (expected | {"evidence": "confirmed"}).items() <= argument.items()
    assert document["gates"]["exit_status"] == 0


def test_json_is_harmless_when_printed_to_a_terminal():
    text = render(hostile()[0], "json", show_values=True)
    assert text.isascii() and text.replace("\n", "").isprintable()
