from agentdiff.project.edits import hunks_between
from agentdiff.project.git import current_ref


def test_hunks_have_their_lines_at_head_and_the_function_that_they_are_in(repository):
    body = "".join(f"    step_{number}()\n" for number in range(30))
    base = repository.commit({"a b/é.py": f"def f():\n{body}    old\n    kept\n    -- gone\n", "old.md": "x"})
    (repository.path / "old.md").unlink()
    head = repository.commit({"a b/é.py": f"first\ndef f():\n{body}    new\r\n    kept\n", "uv.lock": "y\n"})
    hunks = hunks_between(base, head[:8], repository.path / "a b")
    assert [(hunk.path, hunk.line, hunk.removed, hunk.added) for hunk in hunks] == [
        ("a b/é.py", 1, [], ["first"]),
        ("a b/é.py", 33, ["    old"], ["    new"]),
        ("a b/é.py", 35, ["    -- gone"], []),
        ("old.md", 1, ["x"], []),
    ]
    assert "def f():" in hunks[1].context


def test_uncommitted_work_has_hunks_too(repository):
    base = repository.commit({"prompt.md": "one\n"})
    repository.write({"prompt.md": "two\n"})
    [hunk] = hunks_between(base, current_ref(repository.path), repository.path)
    assert hunk.added == ["two"]


def test_refs_that_are_not_hashes_of_the_repository_have_none(repository, tmp_path):
    base = repository.commit({"a": "1\n"})
    head = repository.commit({"a": "2\n"})
    assert hunks_between(base, "main", repository.path) == []
    assert hunks_between(base, "0" * 40, repository.path) == []
    assert hunks_between(base, head, tmp_path) == []
