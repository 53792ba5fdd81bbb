"""The examples, by the very commands in their READMEs: real installs, SDKs and exporters."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.places import ROOT, program


def followed(example, tmp_path, runs=10):
    """Run the commands in the example's README. Gives the finished process and the JSON report."""
    [commands] = re.findall(
        r"```sh\n(.*?)```", (ROOT / "examples" / example / "README.md").read_text(), re.DOTALL
    )
    commands = commands.replace("--runs 10", f"--runs {runs}")
    (tmp_path / "clone").mkdir()
    (tmp_path / "clone/examples").symlink_to(ROOT / "examples")
    env = {
        **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
        **{f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
        "PATH": f"{os.environ['PATH']}{os.pathsep}{Path(program('npm')).parent}",
        "MODEL_IDLE_SECONDS": "60",
        "AGENTDIFF_REPORT_JSON": str(tmp_path / "report.json"),
    }
    done = subprocess.run(
        ["sh", "-ec", commands], cwd=tmp_path / "clone", env=env, capture_output=True, text=True
    )
    assert (tmp_path / "report.json").exists(), done.stderr
    return done, json.loads((tmp_path / "report.json").read_text())


@pytest.mark.slow
def test_the_agent_with_no_tracing_goes_red_when_its_prompt_drops_the_policy_check(tmp_path):
    done, report = followed("untraced", tmp_path)
    confirmed = [finding for finding in report["findings"] if finding["evidence"] == "confirmed"]
    assert (done.returncode, report["verdict"], report["base"]["tasks"]) == (1, "red", 2)
    assert any("check_policy" in finding["summary"] for finding in confirmed)


@pytest.mark.parametrize(
    ("example", "runs"), [("python", 3), ("node", 10), pytest.param("python", 10, marks=pytest.mark.slow)]
)
def test_removing_the_subagent_shows_as_all_runs_to_none_with_tokens_and_time(tmp_path, example, runs):
    done, report = followed(example, tmp_path, runs)
    assert done.returncode == 0, done.stderr
    [finding] = report["findings"]
    assert (report["verdict"], finding["kind"], finding["subject"]) == ("yellow", "subagent", "reporter")
    assert f"{runs}/{runs} → 0/{runs}" in done.stdout
    assert {"tokens", *(["duration"] if runs == 10 else [])} <= {
        effect["kind"] for effect in finding["effects"]
    }
    assert report["head"]["passed"]["count"] == runs
