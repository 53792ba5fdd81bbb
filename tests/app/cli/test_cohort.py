import json
import shutil
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from agentdiff.model.run import Cohort
from tests.support.comparisons import call, changed, cohort, shop, stored


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    def labelled(side, **attributes):
        runs = [
            replace(run, attributes=attributes | {"user.id": str(n % 7)}) for n, run in enumerate(side.runs)
        ]
        return Cohort(ref=side.ref, runs=runs)

    cohorts = [
        *changed()[1],
        shop("failing", failing=["refund", "notes"]),
        labelled(shop("both", model="small", service="eu"), tier="free"),
        labelled(shop("both", model="large", service="us", buggy=True), tier="paid"),
        cohort("elsewhere", {"other": [call("look")]}),
    ]
    return stored(tmp_path_factory.mktemp("store"), *cohorts).location


@pytest.fixture
def compare(cli, store):
    return lambda *flags, base="base", head="head", **options: cli(
        "cohort", "--base", base, "--head", head, "--store", store, *flags, **options
    )


def test_the_report_goes_to_stdout_and_drift_alone_does_not_fail(compare):
    result = compare()
    assert (result.returncode, result.stderr) == (0, "")
    assert "matched 4 of 4 tasks" in result.stdout and "499.99" in result.stdout
    assert len(result.stdout.splitlines()) <= 40 < len(compare("--all").stdout.splitlines())


def test_the_command_that_the_report_suggests_works_as_printed(cli, compare):
    [line] = [line for line in compare().stdout.splitlines() if line.startswith("See the fork")]
    result = cli(*line.partition(": agentdiff ")[2].split())
    assert result.returncode == 0 and "search" in result.stdout


@pytest.mark.parametrize(
    ("head", "flags", "status"),
    [
        ("failing", [], 1),
        ("failing", ["--fail-on", "never"], 0),
        ("head", ["--fail-on", "regression,behavioral-drift"], 1),
        ("head", ["--fail-on", "performance-regression"], 1),
        ("head", ["--fail-on", "performance-regression", "--max-cost-increase-pct", "900"], 0),
        ("head", ["--fail-on", "score-regression"], 3),
        ("elsewhere", [], 3),
    ],
)
def test_the_gates_decide_the_exit_status(compare, head, flags, status):
    result = compare("--json", *flags, head=head)
    assert result.returncode == json.loads(result.stdout)["gates"]["exit_status"] == status


def test_gates_come_from_the_settings_file_too(compare, tmp_path):
    (tmp_path / "agentdiff.toml").write_text('fail_on = ["behavioral-drift"]\n')
    assert compare().returncode == 1
    assert compare(env={"AGENTDIFF_FAIL_ON": "never"}).returncode == 0


def test_every_report_file_is_written_even_when_a_gate_fails(compare, tmp_path):
    files = {name: tmp_path / "new folder" / name for name in ("json", "md", "html", "junit")}
    flags = [word for name, path in files.items() for word in (f"--report-{name}", path)]
    result = compare("--fail-on", "drift", "--format", "markdown", *flags)
    assert result.returncode == 1
    assert files["md"].read_text() == result.stdout
    assert json.loads(files["json"].read_text())["verdict"] == "yellow"
    assert ElementTree.parse(files["junit"]).getroot().get("failures") != "0"
    assert "<circle" in files["html"].read_text()
    assert not any("499.99" in path.read_text() for path in files.values())
    assert "499.99" in compare("--json", "--show-values").stdout


@pytest.mark.parametrize(
    ("base", "head"),
    [("model=small", "model=large"), ("tier=free", "tier!=free"), ("service=eu", "service=us")],
)
def test_two_settings_at_one_commit_are_compared_and_labelled(compare, base, head):
    result = compare("--json", "--base-where", base, "--head-where", head, base="both", head="both")
    report = json.loads(result.stdout)
    assert [(report[side]["label"], report[side]["runs"]) for side in ("base", "head")] == [
        (base, 20),
        (head, 20),
    ]
    assert "issue_refund.amount" in [finding["subject"] for finding in report["findings"]]
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("flags", "runs"),
    [
        (["--task", "refund", "--task", "cap*"], [10, 10]),
        (["--agent", "support", "--where", "task!=notes"], [15, 15]),
        (["--since", "2026-09-21T14:21Z"], [12, 12]),
        (["--base-until", "2026-09-21T14:21Z", "--head-since", "2026-09-21T14:21Z"], [8, 12]),
    ],
)
def test_selection_narrows_the_sides(compare, flags, runs):
    report = json.loads(compare("--json", *flags).stdout)
    assert [report[side]["runs"] for side in ("base", "head")] == runs


def test_traffic_is_pooled_stratified_and_clustered_by_stored_attributes(compare):
    sides = ["--base-where", "model=small", "--head-where", "model=large"]
    pooling = ["--unpaired", "--stratify", "agent", "--cluster-by", "user.id"]
    matching = json.loads(compare("--json", *sides, *pooling, base="both", head="both").stdout)["matching"]
    assert (matching["unpaired"], matching["stratified_by"], matching["matched"]) == (True, ["agent"], 1)


def test_tasks_can_be_named_by_an_attribute_and_a_ref_against_itself_earns_a_warning(compare):
    result = compare("--task-by", "tier", base="both", head="both")
    assert "matched 2 of 2 tasks" in result.stdout and "agentdiff noise" in result.stderr


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--head", "haed"], 2, "Near it: head"),
        (["--fail-on", "drfit"], 2, "Did you mean 'drift'"),
        (["--max-cost-increase-pct", "-5"], 2, "0 or more"),
        (["--where", "tier"], 2, "KEY=VALUE"),
        (["--since", "soon"], 2, "not a time"),
        (["--report-html", "."], 2, "is a directory"),
        (["--report-md", "r", "--report-json", "r"], 2, "both be written"),
        (["--store", "nowhere"], 2, "agentdiff demo"),
        (["--task", "refnud"], 3, "refund"),
    ],
)
def test_bad_input_names_its_cause_and_prints_no_report(compare, flags, status, cause):
    result = compare(*flags)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr


def test_a_damaged_file_is_named_and_the_rest_is_compared(cli, tmp_path):
    store = stored(tmp_path / ".agentdiff", shop("base", repeats=1), shop("head", repeats=1))
    sound = {file.path for file in store.files()}
    stored(store.location, shop("head", repeats=2, repeat="again"))
    [added] = {file.path for file in store.files()} - sound
    shutil.copyfile(__file__, added)
    result = cli("cohort", "--base", "base", "--head", "head")
    assert "matched 4 of 4 tasks" in result.stdout and "damaged" in result.stderr
