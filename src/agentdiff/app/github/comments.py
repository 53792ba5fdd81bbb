"""A pull request's comments, through GitHub's REST API.

https://docs.github.com/en/rest/issues/comments
https://docs.github.com/en/rest/using-the-rest-api/rate-limits-for-the-rest-api
"""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen

T = TypeVar("T")

_ATTEMPTS = 5
_LONGEST_WAIT_SECONDS = 300


class GitHubError(Exception):
    def __init__(self, message: str, *, retry_in: float | None = None) -> None:
        super().__init__(message)
        self.retry_in = retry_in
        """Seconds. None if trying again cannot help."""


@dataclass(kw_only=True)
class Comments:
    api: str
    repository: str
    number: int
    token: str
    sleep: Callable[[float], None] = time.sleep

    def upsert(self, marker: str, text: str) -> str:
        """Make `text` the one comment that starts with `marker`, and return its address."""

        def write() -> str:
            # Looking again before every attempt finds a comment whose creation was never acknowledged.
            body = {"body": f"{marker}\n{text}"}
            own = (c for c in self._all() if (c.get("body") or "").startswith(marker) and self._is_own(c))
            if comment := next(own, None):
                written, _ = self._call("PATCH", f"{self._issues}/comments/{comment['id']}", body)
            else:
                written, _ = self._call("POST", f"{self._issues}/{self.number}/comments", body)
            return str(written.get("html_url", ""))

        return self._patiently(write)

    @property
    def _issues(self) -> str:
        return f"{self.api}/repos/{self.repository}/issues"

    def _all(self) -> Iterator[dict[str, Any]]:
        url = f"{self._issues}/{self.number}/comments?per_page=100"
        while url:
            page, links = self._call("GET", url)
            yield from page
            following = re.search(r'<([^>]+)>;\s*rel="next"', links)
            url = following[1] if following else ""
            if url and not url.startswith(f"{self.api}/"):
                raise GitHubError(
                    "the next page of comments is on another host, which may not have the token"
                )

    def _is_own(self, comment: dict[str, Any]) -> bool:
        """Anyone can paste the marker into a comment of their own."""
        author = comment.get("user") or {}
        return author.get("type") == "Bot" or author.get("login") == self._login

    @cached_property
    def _login(self) -> str | None:
        """The token's user. The job's own token has none."""
        try:
            return str(self._call("GET", f"{self.api}/user")[0]["login"])
        except GitHubError as error:
            if error.retry_in is not None:
                raise
            return None

    def _patiently(self, action: Callable[[], T]) -> T:
        for _ in range(_ATTEMPTS - 1):
            try:
                return action()
            except GitHubError as error:
                if error.retry_in is None or error.retry_in > _LONGEST_WAIT_SECONDS:
                    raise
                self.sleep(error.retry_in)
        return action()

    def _call(self, method: str, url: str, body: object = None) -> tuple[Any, str]:
        """The answer, and its Link header."""
        headers = {
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": "agentdiff",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        request = Request(url, json.dumps(body).encode() if body else None, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        try:
            with urlopen(request, timeout=30) as response:
                return json.load(response), response.headers.get("Link", "")
        except HTTPError as error:
            raise _refusal(method, error) from error
        except (OSError, HTTPException, ValueError) as error:
            raise GitHubError(f"no answer from GitHub: {error}", retry_in=2) from error


def _refusal(method: str, error: HTTPError) -> GitHubError:
    message = f"GitHub answered {error.code} {error.reason}."
    if error.code in (403, 429):
        wait: float | None = None
        if (after := error.headers.get("Retry-After", "")).isdigit():
            wait = int(after)
        elif error.headers.get("X-RateLimit-Remaining") == "0":
            wait = max(0, int(error.headers.get("X-RateLimit-Reset", 0)) - time.time()) + 1
        elif error.code == 429 or b"rate limit" in error.read().lower():
            wait = 60
        if wait is not None:
            return GitHubError(f"{message} Its rate limit lasts another {wait:.0f} s.", retry_in=wait)
    # A comment that was deleted after it was listed is made anew by the next attempt.
    if error.code >= 500 or (method, error.code) == ("PATCH", 404):
        return GitHubError(message, retry_in=2)
    return GitHubError(f"{message} The job needs the permission pull-requests: write.")
