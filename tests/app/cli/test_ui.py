import re
import signal
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

from tests.support.comparisons import shop, stored


def test_ui_prints_its_address_serves_the_store_and_stops_cleanly(tmp_path):
    stored(tmp_path / ".agentdiff", shop("main", repeats=1))
    command = [sys.executable, "-m", "agentdiff", "ui", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
            page = None
            while page is None or page.status == 202:
                page = build_opener(ProxyHandler({})).open(address)
            assert "/runs?ref=main" in page.read().decode()
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.stderr.read(), server.wait()) == ("", 0)


def test_a_port_in_use_names_the_flag(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("ui", "--port", taken.getsockname()[1])
    assert result.returncode == 2 and "--port" in result.stderr


def test_listening_beyond_loopback_needs_a_token(cli):
    result = cli("ui", "--host", "0.0.0.0", "--port", "0")
    assert result.returncode == 2 and "--allow-anonymous" in result.stderr
