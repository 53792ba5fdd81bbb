import http.client
import json
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from agentdiff.capture.proxy.server import running_proxy
from agentdiff.capture.proxy.spans import spans_of, traces_of
from agentdiff.capture.proxy.traffic import Traffic
from agentdiff.capture.proxy.upstreams import upstreams_in
from agentdiff.runs.scan import runs_from_records


class Agent:
    """Sends raw requests through the proxy, to the one upstream that its variable names."""

    def __init__(self, proxy, traffic, base):
        self.proxy, self.traffic, self.base = proxy, traffic, urlsplit(base)

    def send(self, path, body, headers=None, method="POST"):
        connection = http.client.HTTPConnection(self.base.netloc, timeout=60)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, self.base.path + path, data, headers or {})
        return connection.getresponse()

    def chat(self, messages, headers=None, **more):
        body = {"model": "gpt-4o", "messages": messages, **more}
        return json.load(self.send("/chat/completions", body, headers))["choices"][0]["message"]

    def spans(self):
        self.proxy.stop_recording(self.traffic)
        traces = traces_of(self.traffic.calls, list(self.traffic.tasks.values()))
        return [span for trace in traces for span in spans_of(trace, {"agentdiff.ref": "a"})]

    def runs(self):
        return runs_from_records(self.spans(), prices={})


@pytest.fixture(scope="package")
def proxy():
    with running_proxy() as running:
        yield running


@pytest.fixture
def through(proxy):
    """`through(url)` gives an `Agent`. No other provider is configured, so no other can be reached."""
    with ExitStack() as stack:

        def through(url, env=None, change=lambda upstream: upstream, **fields):
            upstream = next(upstreams_in({"OPENAI_BASE_URL": url, **(env or {})}))
            traffic = Traffic(repeat="1", upstreams=[change(upstream)], **fields)
            return Agent(proxy, traffic, stack.enter_context(proxy.serving(traffic))["OPENAI_BASE_URL"])

        yield through
