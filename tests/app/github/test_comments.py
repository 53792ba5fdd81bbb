import time

import pytest

from agentdiff.app.github.comments import Comments, GitHubError
from tests.app.github.api import BOT, REPOSITORY, TOKEN, serving_api

MARKER = "<!-- agentdiff:one -->"
PERSON = {"login": "reviewer", "type": "User"}


def upsert(api, text, waits=None):
    sleep = [].append if waits is None else waits.append
    return Comments(api=api.url, repository=REPOSITORY, number=7, token=TOKEN, sleep=sleep).upsert(
        MARKER, text
    )


def test_the_comment_is_found_on_a_later_page_and_edited(api):
    for number in range(250):
        api.add(f"remark {number}", PERSON)
    assert upsert(api, "first") == upsert(api, "second")
    assert [comment["body"] for comment in api.comments[250:]] == [f"{MARKER}\nsecond"]


@pytest.mark.parametrize("user", [BOT, {"login": "release-account", "type": "User"}])
def test_someone_elses_comment_with_the_marker_is_left_alone(api, user):
    api.user = user
    api.add(f"{MARKER}\npasted", PERSON)
    upsert(api, "first")
    upsert(api, "second")
    assert [comment["body"].splitlines()[1] for comment in api.comments] == ["pasted", "second"]


def test_each_kind_of_rate_limit_is_waited_out_as_documented(api):
    exhausted = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 120}
    api.refusals = {
        "GET": [(429, {"retry-after": 7}, "slow down"), (403, exhausted, "API rate limit exceeded")],
        "POST": [(403, {}, "You have exceeded a secondary rate limit"), (502, {}, "Bad Gateway")],
    }
    upsert(api, "report", waits := [])
    assert waits == [7, pytest.approx(110, abs=12), 60, 2]
    assert len(api.comments) == 1


def test_a_lost_answer_does_not_double_the_comment(api):
    api.loses_next_answer = True
    upsert(api, "report")
    assert len(api.comments) == 1


@pytest.mark.parametrize(
    ("refusal", "said", "attempts"),
    [
        ((403, {}, "Resource not accessible by integration"), "pull-requests: write", 1),
        ((429, {"retry-after": 3000}, "slow down"), "3000 s", 1),
        ((500, {}, "oops"), "500", 5),
    ],
)
def test_a_refusal_that_will_not_pass_ends_the_attempts(api, refusal, said, attempts):
    api.refusals = {"POST": [refusal] * 9}
    with pytest.raises(GitHubError, match=said):
        upsert(api, "report")
    assert [method for method, _ in api.requests].count("POST") == attempts


def test_the_token_is_never_sent_to_another_host(api):
    for _ in range(101):
        api.add("remark", PERSON)
    with serving_api() as other, pytest.raises(GitHubError, match="another host"):
        api.link_base = other.url
        upsert(api, "report")
    assert other.requests == []
