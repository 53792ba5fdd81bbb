import pytest

from agentdiff_collector.normalize import tags_of
from tests.runs.assemble.spans import span


def tags(own=None, resource=None):
    return tags_of(span("a", 0, 1, own, resource=resource))


def test_the_first_source_of_a_ref_wins():
    keys = ["agentdiff.ref", "vcs.ref.head.revision", "vcs.repository.ref.revision", "git.commit.sha"]
    for index, key in enumerate(keys):
        assert (
            tags(resource={each: each for each in keys[index:]} | {"service.version": "abc1234"}).ref == key
        )


def test_a_span_comes_before_its_resource_unless_its_tag_is_empty():
    resource = {"agentdiff.task": "theirs", "agentdiff.repeat": 2}
    assert tags({"agentdiff.task": "ours"}, resource) == (None, None, "ours", "2")
    assert tags({"agentdiff.task": ""}, resource).task == "theirs"


@pytest.mark.parametrize(
    ("version", "is_commit"),
    [("abc1234", True), ("1" * 40, True), ("1.70.0", False), ("20260304", False), ("latest", False)],
)
def test_a_service_version_is_a_ref_only_if_it_looks_like_a_commit(version, is_commit):
    assert tags(resource={"service.version": version}).ref == (version if is_commit else None)


def test_a_revision_need_not_be_a_hash():
    assert tags({"vcs.ref.head.revision": 123}).ref == "123"
