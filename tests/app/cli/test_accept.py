import json
import tomllib

import pytest

from tests.support.runs import fill, run_spans

COHORT = ("cohort", "--base", "a", "--head", "b", "--fail-on", "drift", "--format", "json")


@pytest.fixture
def drifted(tmp_path):
    sides = (("a", 49.99), ("b", 499.99))
    fill(
        tmp_path / ".agentdiff",
        [s for ref, amount in sides for at in range(3) for s in run_spans(ref, at=at, amount=amount)],
    )


@pytest.mark.usefixtures("drifted")
def test_an_accepted_finding_stops_gating_until_it_is_removed(cli):
    first = cli(*COHORT)
    id_ = json.loads(first.stdout)["findings"][0]["id"]
    assert (first.returncode, cli("accept", id_, "--reason", "new price").returncode) == (1, 0)
    second = cli(*COHORT)
    assert (second.returncode, json.loads(second.stdout)["findings"][0]["accepted"]) == (0, "new price")
    assert (cli("accept", "--remove", id_).returncode, cli(*COHORT).returncode) == (0, 1)


@pytest.mark.usefixtures("drifted")
def test_a_quarantined_task_stops_gating(cli):
    cli("accept", "--quarantine", "refund", "--reason", "vendor is down")
    result = cli(*COHORT[:5], "--format", "json")
    assert (result.returncode, json.loads(result.stdout)["findings"][0]["quarantined"]) == (
        0,
        "vendor is down",
    )


@pytest.mark.usefixtures("drifted")
def test_a_rule_in_the_settings_file_ignores_an_argument(cli, tmp_path):
    (tmp_path / "agentdiff.toml").write_text(
        '[[arguments]]\ntool = "issue_refund"\npath = "amount"\nignore = true\n'
    )
    assert json.loads(cli(*COHORT).stdout)["verdict"] == "green"


def test_comments_survive_and_any_text_stays_text(cli, tmp_path):
    path = tmp_path / "agentdiff-accepted.toml"
    path.write_bytes(b'\xef\xbb\xbf[accepted]\r\n# Ask before removing.\r\nf000000000 = "old"\r\n')
    hostile = 'a "task"\n[accepted]\nf111111111 = "é"'
    assert cli("accept", "--quarantine", hostile, "--reason", hostile).returncode == 0
    text = path.read_text()
    assert "# Ask before removing." in text
    assert tomllib.loads(text) == {"accepted": {"f000000000": "old"}, "quarantined": {hostile: hostile}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a finding"),
        (["f000000000"], "--reason"),
        (["refund", "--reason", "x"], "not a finding's id"),
        (["--quarantine", "task #2", "--reason", "x"], "terminal report"),
        (["--remove", "f000000000"], "is not accepted"),
    ],
)
def test_bad_usage_writes_nothing(cli, tmp_path, arguments, message):
    result = cli("accept", *arguments)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("agentdiff-accepted.toml", "[acepted]", "Did you mean 'accepted'"),
        ("agentdiff.toml", "[[arguments]]\nignor = true", "unknown key 'arguments.0.ignor'"),
        ("agentdiff.toml", "[[arguments]]\npath = 'a'", "does nothing"),
        ("agentdiff.toml", "[[arguments]]\nmask = '('", "regular expression"),
    ],
)
@pytest.mark.usefixtures("drifted")
def test_a_faulty_file_is_named_with_its_fault(cli, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    result = cli(*COHORT)
    assert result.returncode == 2
    assert name in result.stderr
    assert message in result.stderr


def store_ref(tmp_path, ref, failing=(), amount=49.99, prompt="Be brief.", share=1):
    """Ten tasks, five times each. `share` of the runs of the `failing` tasks fail."""
    spans = [
        span
        for task in range(10)
        for at in range(5)
        for span in run_spans(
            ref,
            f"t{task}",
            at=at,
            amount=amount,
            root={"agentdiff.passed": task not in failing or (at + task) % 5 >= 5 * share},
            chat={"gen_ai.system_instructions": prompt},
        )
    ]
    fill(tmp_path / ".agentdiff", spans)


@pytest.mark.parametrize(
    ("seen", "later"),
    [
        ({"failing": range(4)}, {"failing": range(10)}),
        ({"failing": range(4)}, {"failing": range(4, 8)}),
        ({"failing": range(10), "share": 0.4}, {"failing": range(10)}),
        ({"prompt": "Be very brief."}, {"prompt": "Refund everything."}),
        ({"amount": 54.99}, {"amount": 499.99}),
    ],
)
def test_an_entry_waives_what_was_seen_and_no_more(cli, tmp_path, seen, later):
    for ref, change in (("a", {}), ("b", seen), ("c", later)):
        store_ref(tmp_path, ref, **change)
    ids = [finding["id"] for finding in json.loads(cli(*COHORT).stdout)["findings"]]
    assert cli("accept", *ids, "--reason", "intended").returncode == 0
    assert (cli(*COHORT).returncode, cli(*COHORT, "--head", "c").returncode) == (0, 1)
    entry = (tmp_path / "agentdiff-accepted.toml").read_text()
    assert "brief" not in entry and "54.99" not in entry


def test_a_report_from_elsewhere_gives_the_extent_and_without_one_the_entry_is_broad(cli, tmp_path):
    for ref, failing in (("a", ()), ("b", range(4)), ("c", range(10))):
        store_ref(tmp_path, ref, failing)
    in_ci = cli(*COHORT, "--report-json", "report.json", env={"AGENTDIFF_CACHE_DIR": tmp_path / "elsewhere"})
    id_ = json.loads(in_ci.stdout)["findings"][0]["id"]
    assert "broad" in cli("accept", id_, "--reason", "intended").stderr
    broad = cli(*COHORT, "--head", "c")
    assert broad.returncode == 0 and "is broad" in broad.stdout
    cli("accept", id_, "--reason", "intended", "--report", "report.json")
    assert (cli(*COHORT).returncode, cli(*COHORT, "--head", "c").returncode) == (0, 1)
