from pathlib import Path

from tests.support.repository import Repository

LEAVES_A_MESS = """
assert open("data/seed.txt").read() == "seed" and open("notes.txt").read() == "committed"
for name in ("data/seed.txt", "notes.txt", "left.txt", "left.log"): open(name, "w").write("changed")
subprocess.run("git switch -qC scratch && git commit -qam work", shell=True, check=True)
"""


def test_every_pass_starts_from_the_commit_and_the_copied_files(project, run):
    project.branch(code=LEAVES_A_MESS, files={"notes.txt": "committed", ".gitignore": "data/\n*.log\n"})
    project.repository.write({"data/seed.txt": "seed", "other.log": ""})
    project.repository.git("config", "core.hooksPath", "/nonexistent")
    result = run("--runs", 2, "--copy", "data")
    assert result.report["head"]["runs"] == result.report["base"]["runs"] == 4
    files = [".git", ".gitignore", "agent.py", "data", "notes.txt", "plan.json"]
    assert [entry["files"] for entry in project.passes] == [files] * 4
    assert (project.path / "data/seed.txt").read_text() == "seed"


def test_the_command_runs_in_the_app_directory_which_is_the_present_one_by_default(project, run):
    project.branch(folder="apps/support")
    run("--runs", 1, "--app-dir", "apps/support")
    run("--runs", 1, cwd=project.path / "apps/support")
    assert [Path(entry["cwd"]).parts[-2:] for entry in project.passes] == [("apps", "support")] * 4


def test_an_absolute_path_into_the_repository_leads_into_each_checkout(project, run):
    project.branch(code="assert os.path.dirname(__file__) == os.getcwd()")
    assert run("--runs", 1, command=("--", "python", project.path / "agent.py")).report["base"]["runs"] == 2


def test_the_agent_gets_the_env_file_but_no_github_token(project, run):
    project.branch()
    project.repository.write({".env": "MODEL_API_KEY=from-file"})
    run("--runs", 1, "--env-file", ".env", env={"GITHUB_TOKEN": "job", "GH_TOKEN": "job", "OWN": "kept"})
    env = project.passes[0]["env"]
    assert (env["MODEL_API_KEY"], env["OWN"]) == ("from-file", "kept")
    assert "job" not in env.values()


def test_inside_a_git_hook_the_users_index_is_left_alone(project, run):
    project.branch()
    index = project.path / ".git/index"
    before = index.read_bytes()
    run("--runs", 1, env={"GIT_INDEX_FILE": index, "GIT_DIR": project.path / ".git"})
    assert (project.order, index.read_bytes()) == (["base", "head"], before)


def test_submodules_are_checked_out(project, run, tmp_path):
    prompts = Repository(tmp_path / "prompts")
    prompts.commit({"system.txt": "hello"})
    project.repository.git("-c", "protocol.file.allow=always", "submodule", "add", str(prompts.path))
    project.branch(code="assert open('prompts/system.txt').read() == 'hello'")
    assert run("--runs", 1, env={"GIT_ALLOW_PROTOCOL": "file"}).report["head"]["runs"] == 2
    project.assert_no_worktrees_are_left()


def test_without_a_lock_file_node_uses_your_packages_and_the_checkouts_workspaces(project, run):
    check = (
        "assert open('node_modules/@app/core/name').read() == PLAN['name']; open('node_modules/left-pad/x')"
    )
    project.branch(
        code=check,
        base={"files": {"core/name": "base", ".gitignore": "node_modules/", "package.json": "{}"}},
        head={"files": {"core/name": "head", "package.json": '{"private": true}'}},
    )
    project.repository.write({"node_modules/left-pad/x": "", "node_modules/@app/.keep": ""})
    (project.path / "node_modules/@app/core").symlink_to("../../core")
    report = run("--runs", 2).report
    assert report["base"]["runs"] == report["head"]["runs"] == 4
    assert any("though package.json changed" in note["summary"] for note in report["validity"])
    assert (project.path / "node_modules/left-pad/x").exists()
