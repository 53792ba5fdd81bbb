import json
import subprocess
import sys

import pytest

from agentdiff.app.cli.commands import build
from agentdiff.app.cli.settings import apply_settings
from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Run, Step
from agentdiff.project.config.file import ConfigFile
from agentdiff_collector.otlp.encode import requests_of, to_json
from tests.support.runs import fill, run_spans


def test_a_flag_wins_over_a_variable_which_wins_over_the_file(cli, tmp_path):
    fill(tmp_path / ".agentdiff", [span for at in range(5) for span in run_spans(at=at)])
    (tmp_path / "agentdiff.toml").write_text('limit = 4\n[runs]\nformat = "json"\n')

    def listed(*flags, env=None):
        return len(json.loads(cli("runs", *flags, env=env).stdout))

    assert listed() == 4
    (tmp_path / "agentdiff.toml").write_text('limit = 4\n[runs]\nformat = "json"\nlimit = 3\n')
    assert listed() == 3
    assert listed(env={"AGENTDIFF_LIMIT": 2}) == 2
    assert listed("--limit", 1, env={"AGENTDIFF_LIMIT": 2}) == 1


def test_the_store_is_at_the_repositorys_root_or_relative_to_the_file(cli, repository):
    (inner := repository.path / "app").mkdir()
    fill(repository.path / ".agentdiff", run_spans("at-root"))
    fill(repository.path / "traces", run_spans("configured"))

    assert "at-root" in cli("refs", cwd=inner).stdout
    repository.write({"agentdiff.toml": '\ufeffstore = "traces"\r\n'})
    assert "configured" in cli("refs", cwd=inner).stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('fail_onn = "drift"', "unknown key 'fail_onn'. Did you mean 'fail_on'?"),
        ("[serve]\nhttp_prot = 1", "unknown key 'serve.http_prot'. Did you mean 'http_port'?"),
        ("[cohrt]\nbase = 1", "Did you mean 'cohort'?"),
        ("[prices.m]\ninput = 1\noutput = 1\ninptu = 2", "unknown key 'prices.m.inptu'"),
        ("[runs]\nlimit = 'many'", "runs.limit"),
        ("store = 3", "store must be a path"),
        ("a = = 1", "line 1"),
    ],
)
def test_a_mistake_in_the_file_exits_2_and_is_named(cli, tmp_path, text, cause):
    (tmp_path / "agentdiff.toml").write_text(text)

    done = cli("runs")

    assert done.returncode == 2
    assert cause in done.stderr
    assert "agentdiff.toml" in done.stderr


def test_help_imports_no_heavy_library():
    code = """
import sys
from agentdiff.app.cli.commands import COMMANDS, build
build(COMMANDS)
print(*{"aiohttp", "duckdb", "genai_prices", "grpc", "numpy", "opentelemetry", "pyarrow"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_diff_takes_its_prices_from_the_file_that_config_names(cli, tmp_path):

    for name, tokens in (("a.json", 1000), ("b.json", 2000)):
        step = Step(kind="llm", name="in-house", input_tokens=tokens, output_tokens=0)
        [request] = requests_of(records_of_run(Run(task="t", steps=[step])))
        (tmp_path / name).write_text(to_json(request))
    (tmp_path / "other.toml").write_text("[prices.in-house]\ninput = 1\noutput = 1\n")
    rises = [
        json.loads(cli("diff", "a.json", "b.json", "--json", *flags).stdout)["cost_delta_percentage"]
        for flags in ([], ["--config", "other.toml"])
    ]
    assert rises == [None, 100]


def test_a_setting_that_is_a_switch_on_one_command_and_text_on_another_reaches_the_one_it_fits(monkeypatch):
    monkeypatch.setenv("AGENTDIFF_REPLAY", "1")
    program = build(["run", "exec", "serve"])
    apply_settings(program, ConfigFile(content={"forward": True}))
    options = {
        (name, each.name): each for name, command in program.commands.items() for each in command.params
    }
    assert [options[name, "forward"].default for name in ("run", "serve")] == [True, None]
    assert [options[name, "replay"].envvar for name in ("run", "exec")] == ["AGENTDIFF_REPLAY", None]
