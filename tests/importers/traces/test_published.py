"""Runs that others published, against the counts that were taken from the files by other means."""

import json

import pytest

from agentdiff.api.sources import load
from tests.support.places import SHARED, needs_shared

pytestmark = needs_shared
RUNS = SHARED / "runs"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("atif-fixtures", (1, 2, 0, 220, 80)),
        ("claude-code-fixture", (1, 1, 0, 600, 90)),
        ("codex-fixture", (1, 3, 0, 0, 0)),
        ("inspect-eval", (1, 0, 1, 587, 33)),
        ("mini-swe-agent", (6, 172, 3, 2_379_026, 67_924)),
        ("swe-agent", (1, 12, 0, 122_612, 1369)),
        ("tau2-airline-grok/1x20/grok-3.json.gz", (20, 142, 2, 1_439_059, 19_179)),
        ("tau2-telecom-sft/sft-no-user.json.gz", (40, 589, 34, 5_427_058, 10_486)),
    ],
)
def test_runs_calls_passes_and_tokens_are_the_true_ones(name, counts):
    runs = load(RUNS / name).runs
    each = [(1, len(r.tool_calls), bool(r.passed), r.input_tokens or 0, r.output_tokens or 0) for r in runs]
    assert tuple(map(sum, zip(*each, strict=True))) == counts


@pytest.mark.parametrize("name", ["jaeger-kagent/helm.json.gz", "tempo-kagent"])
def test_a_backends_export_gives_its_one_call(name):
    (run,) = load(RUNS / name).runs
    assert [step.kind for step in run.steps] == ["llm", "tool", "llm"]


def test_two_result_files_give_the_cohort_report(cli):
    folder = RUNS / "tau2-airline-grok" / "1x20"
    done = cli("diff", folder / "grok-4.json.gz", folder / "grok-3.json.gz", "--json")
    assert (json.loads(done.stdout)["verdict"], done.returncode) == ("red", 1)
