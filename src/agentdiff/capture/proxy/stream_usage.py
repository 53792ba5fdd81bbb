"""Restores the token counts that a client stops asking for once it is redirected.

A Chat Completions stream reports its usage only on request. LangChain and the Agents SDK make that request
only at OpenAI's own address, which they no longer see. So the proxy asks in their place. The usage then comes
in an extra last event with no choices, which would break an agent that does not expect it, and so the proxy
moves it into the event before. This is the one case in which bytes are changed.
"""

import codecs
import json

from agentdiff.capture.proxy.apis import openai_chat
from agentdiff.capture.proxy.bodies import EVENT_END, data_of, with_data
from agentdiff.capture.proxy.calls import Call
from agentdiff.capture.proxy.upstreams import Upstream


def lacks_usage(call: Call, upstream: Upstream) -> bool:
    """Other servers are not asked, because some refuse the option."""
    has_options = any(section.key == "stream_options" for section in call.sections)
    return upstream.is_default and call.api is openai_chat.API and call.is_streamed and not has_options


def asking_for_usage(body: bytes) -> bytes:
    return json.dumps(json.loads(body) | {"stream_options": {"include_usage": True}}).encode()


class UsageFolder:
    """Holds back the event that finishes a choice until the next one shows whether it is the usage."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = self._held = ""

    def feed(self, chunk: bytes) -> bytes:
        """The bytes that the agent can have now."""
        *events, self._unfinished = EVENT_END.split(self._unfinished + self._decoder.decode(chunk))
        return "".join(map(self._released, events[::2])).encode()

    def flush(self) -> bytes:
        return ((self._held and f"{self._held}\n\n") + self._unfinished).encode()

    def _released(self, event: str) -> str:
        data, held, self._held = data_of(event) or {}, self._held, ""
        if data.get("usage") and not data.get("choices"):
            return held and with_data(held, (data_of(held) or {}) | {"usage": data["usage"]}) + "\n\n"
        if any(choice.get("finish_reason") for choice in data.get("choices") or ()):
            self._held, event = event, ""
        return "".join(f"{each}\n\n" for each in (held, event) if each)
