import pytest

from agentdiff.api.reading import open_reader
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.git import current_ref
from agentdiff.runs.scan import Reader
from tests.support.runs import fill, run_spans


@pytest.fixture
def reader_of(repository, monkeypatch):
    monkeypatch.chdir(repository.path)

    def make(*refs):
        fill(repository.path / ".agentdiff", *map(run_spans, refs))
        return open_reader()

    return make


def test_branches_and_revisions_resolve_through_git(repository, reader_of):
    first, second = repository.commit(), repository.commit()
    reader = reader_of(first, second[:8])

    assert reader.resolve("HEAD~1") == first
    assert reader.resolve("main") == second[:8]


def test_a_stored_ref_wins_over_a_branch_of_that_name(repository, reader_of):
    assert reader_of("main", repository.commit()).resolve("main") == "main"


def test_worktree_names_uncommitted_work_and_leaves_the_index_alone(repository, reader_of):
    commit = repository.commit({"agent.py": "one"})
    assert current_ref(repository.path) == commit
    repository.write({"agent.py": "two", "new.py": ""})
    status, dirty = repository.git("status", "--porcelain"), current_ref(repository.path)

    assert dirty.startswith("dirty-")
    assert reader_of(commit, dirty).resolve("WORKTREE") == dirty
    assert repository.git("status", "--porcelain") == status


def test_a_prefix_must_be_unique(reader_of):
    reader = reader_of("release-1", "release-2", "nightly")

    assert reader.resolve("ni") == "nightly"
    with pytest.raises(AgentdiffError, match="starts 2 refs"):
        reader.resolve("release")


@pytest.mark.parametrize(("typed", "near"), [("relaese-1", "release-1"), ("1111112", "1" * 40)])
def test_an_unknown_ref_lists_the_near_ones(reader_of, typed, near):
    with pytest.raises(AgentdiffError, match=rf"Near it: {near}\."):
        reader_of("release-1", "1" * 40, "nightly").resolve(typed)


def test_a_commit_with_no_runs_says_how_to_record_them(repository, reader_of):
    commit = repository.commit()

    with pytest.raises(AgentdiffError, match=f"'main' is {commit}, which has no runs.*agentdiff exec"):
        reader_of("nightly").resolve("main")


def test_an_empty_store_says_how_to_fill_it_and_is_not_created(tmp_path):
    with pytest.raises(AgentdiffError, match=r"is empty.*agentdiff ingest"):
        Reader(tmp_path / "store").resolve("main")
    assert not (tmp_path / "store").exists()
