import signal
import socket
import stat
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentdiff_collector.server import find_collector
from tests.support.collector import PROTOBUF, call, post, request, serialized, serving, span, stored


def test_an_acknowledged_span_shows_while_serving_and_after_a_kill(cli, tmp_path):
    store, count = tmp_path / ".agentdiff", ("sql", "SELECT count(*) AS n FROM spans", "--format", "csv")
    with serving(store) as collector:
        assert request(collector, "GET", "/healthz").status == 200
        assert find_collector(str(store)).http_endpoint == collector.http_endpoint
        post(collector, serialized(span(1)))
        assert cli(*count).stdout.split() == ["n", "1"]
        call(collector, serialized(span(2)))
        assert not [path for path in (store, *store.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077]
        collector.process.kill()
        collector.process.wait()
        assert cli(*count).stdout.split() == ["n", "2"]
        assert find_collector(str(store)) is None


def test_sigterm_answers_the_request_under_way_then_compacts_and_exits(tmp_path):
    sent = span(2, attributes={"password": "hunter2"})
    body = serialized(sent)
    head = f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: {PROTOBUF}\r\n"
    with serving(tmp_path / "store", env={"AGENTDIFF_REDACT": "secrets"}) as collector:
        post(collector, serialized(span(1)))
        post(collector, b"garbage")
        with socket.create_connection(("127.0.0.1", urlsplit(collector.http_endpoint).port), 30) as sender:
            sender.sendall(f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b" 100 " in sender.recv(100)
            collector.process.send_signal(signal.SIGTERM)
            while collector.events()[-1]["event"] != "draining":
                time.sleep(0.01)
            sender.sendall(body)
            assert b" 200 " in sender.recv(100)
        assert collector.process.wait(60) == 0
        events = collector.events()
    assert [event["event"] for event in events] == ["ready", "request refused", "draining", "stopped"]
    assert events[1].items() >= {"level": "warning", "protocol": "http", "code": "INVALID_ARGUMENT"}.items()
    assert stored(tmp_path / "store") == [span(1), span(2, attributes={"password": "[REDACTED]"})]
    assert len(list(tmp_path.rglob("*.parquet"))) == 1


def test_a_port_in_use_says_which_flag_to_set(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "--http-port", 0, "--grpc-port", taken.getsockname()[1])
    assert result.returncode == 2
    assert "in use" in result.stderr and "--grpc-port" in result.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--host", "0.0.0.0"], "--allow-anonymous"),
        (["--token", " "], "not empty"),
        (["--token-file", "absent"], "absent: No such file"),
        (["--tls-cert", __file__], "go together"),
        (["--tls-cert", __file__, "--tls-key", __file__], "PEM"),
        (["--redact", "everything"], "unknown rule"),
        (["--store", Path(__file__)], "is a file"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_served(cli, flags, cause):
    result = cli("serve", "--http-port", 0, "--grpc-port", 0, *flags)
    assert result.returncode == 2
    assert cause in result.stderr
