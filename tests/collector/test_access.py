import base64

import grpc
import pytest

from agentdiff_collector.access import Access, read_tokens
from agentdiff_collector.errors import CollectorError
from agentdiff_collector.server import running_collector
from tests.collector.payloads import json_request, json_span
from tests.support.collector import call, post, request, serialized, span, stored
from tests.support.places import program

BODY = serialized(span())


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.invalid"])
def test_listening_beyond_loopback_takes_a_token_or_an_explicit_flag(host):
    with pytest.raises(CollectorError, match="--allow-anonymous"):
        Access(host=host)
    assert Access(host=host, allow_anonymous=True).refusal({"Host": "collector:4318"}) is None
    assert Access(host=host, tokens=("t",)).refusal({"Host": "collector:4318"}).status == 401


def test_both_protocols_admit_any_of_the_tokens_and_nothing_else(tmp_path):
    with running_collector(str(tmp_path), access=Access(tokens=("old", "new"))) as collector:
        for headers in (
            {},
            {"authorization": "Bearer ol"},
            {"authorization": "old"},
            {"authorization": "Bearer"},
        ):
            answer = post(collector, BODY, headers=headers)
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
            with pytest.raises(grpc.RpcError) as refused:
                call(collector, BODY, headers=headers)
            assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED
        assert [request(collector, "GET", path).status for path in ("/healthz", "/metrics")] == [200, 401]
        assert stored(tmp_path) == []
        post(collector, serialized(span(1)), headers={"Authorization": "bearer old"})
        call(collector, serialized(span(2)), headers={"authorization": "Bearer new"})
        assert stored(tmp_path) == [span(1), span(2)]


def test_a_web_page_can_neither_post_nor_read(tmp_path):
    with running_collector(str(tmp_path)) as collector:
        for headers in (
            {"Origin": "https://example.invalid"},
            {"Origin": "null"},
            {"Origin": "http://localhost:3000"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": f"rebound.invalid:{collector.http_port}"},
        ):
            answers = [
                post(collector, BODY, headers=headers),
                request(collector, "OPTIONS", "/v1/traces", headers=headers),
                request(collector, "GET", "/metrics", headers=headers),
            ]
            assert {(a.status, a.headers["Access-Control-Allow-Origin"]) for a in answers} == {(403, None)}
    assert stored(tmp_path) == []


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:4318", "host.docker.internal:4318"])
def test_local_programs_are_let_in_by_any_local_name(host):
    assert Access().refusal({"Host": host, "Sec-Fetch-Mode": "cors"}) is None


def test_a_server_of_pages_admits_its_own_pages_and_links_to_them_only():
    def status(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        refusal = Access().refusal({"Host": "localhost:8", **headers}, serves_pages=True)
        return refusal.status if refusal else 200

    assert status(Origin="http://localhost:8", Sec_Fetch_Site="same-origin") == 200
    assert status(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document") == 200
    assert status(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe") == 403
    assert status(Origin="http://localhost:9", Sec_Fetch_Dest="document") == 403


def test_a_browser_gives_the_token_as_its_password():
    access = Access(tokens=("secret",))
    assert access.admits(f"Basic {base64.b64encode(b'anyone:secret').decode()}")
    assert not access.admits(f"Basic {base64.b64encode(b'secret:').decode()}")
    assert not access.admits("Basic é")


def test_a_token_file_has_one_on_each_line_and_may_not_be_empty(tmp_path):
    path = tmp_path / "tokens"
    path.write_bytes(b"\xef\xbb\xbfold\r\n\r\nnew\r\n")
    assert read_tokens("flag", path) == ("flag", "old", "new")
    path.write_text("\n")
    with pytest.raises(CollectorError, match="holds no token"):
        read_tokens(None, path)


@pytest.mark.slow
def test_a_real_browser_is_refused(tmp_path):
    from playwright.sync_api import sync_playwright

    attempts = """async ([url, body]) => {
        const json = {method: "POST", body, headers: {"Content-Type": "application/json"}};
        await fetch(`${url}/v1/traces`, {...json, mode: "no-cors"}).catch(() => {});
        const tried = [fetch(`${url}/v1/traces`, json), fetch(`${url}/metrics`)];
        return (await Promise.allSettled(tried)).map((each) => each.status);
    }"""
    with running_collector(str(tmp_path)) as collector, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        # To a browser, localhost and 127.0.0.1 are different sites.
        page.goto(f"http://localhost:{collector.http_port}/healthz")
        body = json_request(json_span()).decode()
        assert page.evaluate(attempts, [collector.http_endpoint, body]) == ["rejected", "rejected"]
        assert b'code="PERMISSION_DENIED"' in request(collector, "GET", "/metrics").body
    assert stored(tmp_path) == []
