import pytest

from agentdiff.runner.plan import listed, read_env_files


@pytest.mark.parametrize("changed", ["plan.json", "untracked.py"])
def test_a_dirty_tree_is_refused_with_the_reason_and_the_way_out(project, run, changed):
    project.branch()
    project.repository.write({changed: "edited"})
    result = run()
    assert (result.returncode, project.passes) == (2, [])
    assert changed in result.stderr
    assert "--head WORKTREE" in result.stderr


def test_a_head_named_by_its_hash_does_not_mind_a_dirty_tree(project, run):
    project.branch()
    project.repository.write({"plan.json": "edited"})
    assert run("--head", project.head, "--runs", 1).report["head"]["runs"] == 2


def test_the_last_report_and_bytecode_do_not_make_the_tree_dirty(project, run):
    project.branch()
    project.repository.write({"report.md": "old", "__pycache__/agent.pyc": ""})
    run("--report-md", "report.md", "--runs", 1)
    assert len(project.passes) == 2


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--base", "mian"), "Did you mean main?"),
        (("--base=--help",), "no commit '--help'"),
        (("--runs", 0), "--runs must be more than 0"),
        (("--timeout", "nan"), "--timeout must be more than 0"),
        (("--max-spend", -1), "--max-spend must be more than 0"),
        (("--max-runs", 2), "--max-runs counts the first 3"),
        (("--label", "one"), "two different labels"),
        (("--app-dir", "nowhere"), "nowhere does not exist at base"),
        (("--app-dir", ".."), "outside the repository"),
        (("--copy", "absent"), "--copy absent"),
        (("--env-file", "absent"), "No such file"),
        (("--validity-path", "scorers/**"), "matches no file"),
        (("--repo", "absent"), "not a directory"),
        (("--out", "results.json"), "--report-json"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(project, run, flags, said):
    project.branch()
    result = run(*flags)
    assert (result.returncode, project.passes) == (2, [])
    assert said in result.stderr


def test_outside_a_repository_the_error_says_so(run, tmp_path):
    result = run(cwd=tmp_path)
    assert result.returncode == 2
    assert "not in a git repository" in result.stderr


def test_a_shallow_clone_is_told_how_to_get_the_base(project, run, tmp_path):
    project.branch()
    project.repository.git("clone", "--depth=1", f"file://{project.path}", str(tmp_path / "clone"))
    assert "fetch-depth: 0" in run(cwd=tmp_path / "clone").stderr


def test_with_nothing_to_run_the_error_points_to_init(project, run):
    project.branch()
    result = run(command=())
    assert result.returncode == 2
    assert "agentdiff init" in result.stderr


def test_a_list_keeps_the_commas_of_globs_and_parameters():
    assert listed(["a, b", "*.{ts,js},test[1,2]\nc"]) == ["a", "b", "*.{ts,js}", "test[1,2]", "c"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_env_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = 'KEY=1\r\n# a comment\r\nexport GREETING="héllo there"\r\n'
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    assert read_env_files([tmp_path / ".env"]) == {"KEY": "1", "GREETING": "héllo there"}
