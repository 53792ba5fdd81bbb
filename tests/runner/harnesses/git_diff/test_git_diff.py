import json
import math

import pytest


def lines(count, word="line"):
    return "".join(f"{word} {number}\n" for number in range(count))


@pytest.fixture
def measure(cli, repository):
    def run(*flags, cwd=repository.path):
        done = cli("git-diff", "--format", "json", *flags, cwd=cwd)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout) | {"exit": done.returncode}

    return run


@pytest.fixture
def changed(repository):
    """Three files at +20/-5, +15/-7 and +10/-0: one staged, one not, and one untracked."""
    repository.commit({"a.py": lines(5, "a"), "src/b.py": lines(7, "b")})
    repository.write({"a.py": lines(20, "new a"), "src/b.py": lines(15, "new b"), "c.py": lines(10)})
    repository.git("add", "a.py")
    return repository


def test_the_metrics_are_youbenchas(changed, measure):
    report = measure(cwd=changed.path / "src")
    assert (report["name"], report["status"], report["assertions"]) == ("git-diff", "passed", {})
    assert report["metrics"] == {
        "files_changed": 3,
        "lines_added": 45,
        "lines_removed": 12,
        "total_changes": 57,
        "change_entropy": pytest.approx(1.4921324474408422, abs=1e-15),
        "changed_files": ["a.py", "c.py", "src/b.py"],
        "file_metrics": {
            "a.py": {"added": 20, "removed": 5},
            "c.py": {"added": 10, "removed": 0},
            "src/b.py": {"added": 15, "removed": 7},
        },
    }


def test_the_tree_and_index_are_left_as_they_were(changed, measure):
    status = changed.git("status", "--porcelain")
    index = (changed.path / ".git/index").read_bytes()
    measure()
    assert (changed.path / ".git/index").read_bytes() == index
    assert changed.git("status", "--porcelain") == status


@pytest.mark.parametrize(
    ("name", "passing", "failing"),
    [
        ("max_files_changed", 3, 2),
        ("max_lines_added", 45, 44),
        ("max_lines_removed", 12, 0),
        ("max_total_changes", 57, 56),
        ("min_change_entropy", 1.4921324474408422, 1.5),
        ("max_change_entropy", 1.4921324474408422, 1.49),
    ],
)
def test_a_value_equal_to_its_limit_passes_and_one_past_it_fails(
    changed, measure, tmp_path, name, passing, failing
):
    config = tmp_path / "case.yaml"
    for limit, status, exit_status in ((passing, "passed", 0), (failing, "failed", 1)):
        config.write_text(
            "repo: any\nevaluators:\n- name: agentic-judge\n  config: {type: any}\n"
            f"- name: git-diff\n  config:\n    assertions:\n      {name}: {limit}\n"
        )
        report = measure("--config", config)
        assert (report["status"], report["exit"]) == (status, exit_status)
        assert report["assertions"] == {
            name: {"expected": limit, "actual": pytest.approx(passing), "passed": status == "passed"}
        }


def test_renames_binaries_and_odd_names_count_correctly(repository, measure):
    repository.commit({"old name.txt": lines(30), "gone.txt": lines(2, "gone"), ".gitignore": "*.log\n"})
    repository.git("config", "diff.renames", "false")
    (repository.path / "old name.txt").unlink()
    (repository.path / "gone.txt").unlink()
    (repository.path / "logo.png").write_bytes(b"\x89PNG\0\1\2")
    odd = 'tab\tquote" => é\n.txt'
    repository.write({"new/name.txt": lines(31), odd: "no newline", "-rf": "", "ignored.log": "x\n"})
    assert measure()["metrics"]["file_metrics"] == {
        "-rf": {"added": 0, "removed": 0},
        "gone.txt": {"added": 0, "removed": 2},
        "logo.png": {"added": 0, "removed": 0},
        "new/name.txt": {"added": 1, "removed": 0},
        odd: {"added": 1, "removed": 0},
    }


def test_no_change_and_one_file_have_no_entropy(repository, measure):
    repository.commit({"a": "1\n"})
    assert measure()["metrics"]["change_entropy"] == 0
    repository.write({"a": "2\n"})
    assert math.copysign(1, measure()["metrics"]["change_entropy"]) == 1


def test_a_repository_without_commits_is_all_new(repository, measure):
    repository.write({"a": "1\n2\n"})
    assert measure()["metrics"]["lines_added"] == 2


def test_a_branch_is_not_charged_with_what_its_base_gained_since(repository, measure):
    repository.commit({"a": "1\n"})
    repository.git("branch", "feature")
    repository.commit({"theirs": lines(9)})
    repository.git("switch", "feature")
    repository.commit({"ours": "1\n"})
    assert measure("--base", "main")["metrics"]["changed_files"] == ["ours"]


def test_an_evaluator_in_a_file_of_its_own_gives_the_base(repository, measure, tmp_path):
    repository.commit({"a": "1\n"})
    repository.git("tag", "0123")
    repository.commit({"b": "1\n"})
    (tmp_path / "focused.yaml").write_text("name: git-diff\ndescription: x\nconfig:\n  base_commit: 0123\n")
    (tmp_path / "case.yaml").write_text("evaluators:\n- file: ./focused.yaml\n")
    assert measure("--config", tmp_path / "case.yaml")["metrics"]["changed_files"] == ["b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "assertions:\n  max_file_changed: 1\n",
            "line 2: unknown key 'max_file_changed'. Did you mean 'max_files_changed'?",
        ),
        (
            "evaluators:\n- name: git-diff\n  config:\n    max_lines_added: 1\n",
            "line 4: unknown key 'max_lines_added'. It belongs under 'assertions'.",
        ),
        ("assertions: {max_lines_added: many}\n", "line 1: max_lines_added: input should be a valid integer"),
        ("evaluators:\n- name: git_diff\n", "expected one evaluator with 'name: git-diff', and found 0"),
        ("base_commit: nowhere\n", "git knows no commit 'nowhere'"),
    ],
)
def test_a_mistake_is_an_error_and_never_a_pass(changed, cli, tmp_path, text, message):
    (tmp_path / "case.yaml").write_text(text)
    done = cli("git-diff", "--config", tmp_path / "case.yaml", cwd=changed.path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_text_names_each_broken_limit(changed, cli, tmp_path):
    (tmp_path / "case.yaml").write_text("assertions: {max_files_changed: 1}")
    done = cli("git-diff", "--config", tmp_path / "case.yaml", cwd=changed.path)
    assert "FAILED  files_changed (3) exceeds max_files_changed (1)" in done.stdout
