"""Seeded agent traffic in OpenTelemetry's GenAI conventions, with prompts, at about 2.5 KB a span.

As in real traffic, the system prompt and tool definitions repeat and each request carries the history.
Questions, tool results and answers are new in every run: made-up words with the frequencies of a language.
"""

import json
import random
import time
from itertools import accumulate, count, islice

from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Origin, Span

TOOLS = ["search_docs", "lookup_order", "read_file", "issue_refund"]
MILLISECOND = 1_000_000


class Traffic:
    def __init__(self, seed=0):
        self.random = random.Random(seed)
        letters, frequencies = "etaoinshrdlcumwfgypbvk", range(24, 2, -1)
        self.words = [
            "".join(self.random.choices(letters, frequencies, k=self.random.randint(2, 9)))
            for _ in range(20_000)
        ]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self.system = json.dumps([{"type": "text", "content": self.text(170)}])
        schema = {"type": "object", "properties": {"query": {"type": "string"}}}
        self.definitions = json.dumps(
            [
                {"type": "function", "name": n, "description": self.text(14), "parameters": schema}
                for n in TOOLS
            ]
        )
        self.origin = Origin(
            resource={
                "service.name": "support-agent",
                "vcs.ref.head.revision": self.id(20),
                "telemetry.sdk.language": "python",
                "telemetry.sdk.name": "opentelemetry",
            },
            scope_name="support-agent",
        )
        self.clock = time.time_ns() - 3600 * 10**9
        self.spans = (span for _ in count() for span in self.run())

    def requests(self, spans, batch, *, as_json=False):
        """The bodies of requests that hold `spans` spans in all."""
        for start in range(0, spans, batch):
            (request,) = requests_of(islice(self.spans, min(batch, spans - start)))
            yield to_json(request).encode() if as_json else request.SerializeToString()

    def text(self, words):
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=words))

    def id(self, size):
        return self.random.randbytes(size).hex()

    def run(self):
        """Three requests and two tool calls, then the agent's own span."""
        trace, root, started = self.id(16), self.id(8), self.clock
        question = [message("user", type="text", content=self.text(35))]
        history = list(question)
        for tool in self.random.sample(TOOLS, 2):
            call, arguments, result = f"call_{self.id(8)}", {"query": self.text(5)}, self.text(75)
            asked = message("assistant", type="tool_call", id=call, name=tool, arguments=arguments)
            yield self.span(trace, root, "chat gpt-4o", self.request(history, asked))
            history += [asked, message("tool", type="tool_call_response", id=call, response=result)]
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.id": call,
                "gen_ai.tool.call.arguments": json.dumps(arguments),
                "gen_ai.tool.call.result": result,
            }
            yield self.span(trace, root, f"execute_tool {tool}", attributes)
        answer = message("assistant", type="text", content=self.text(50))
        yield self.span(trace, root, "chat gpt-4o", self.request(history, answer))
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "support",
            "gen_ai.input.messages": json.dumps(question),
            "gen_ai.output.messages": json.dumps([answer]),
        }
        agent = self.span(trace, None, "invoke_agent support", attributes)
        agent.span_id, agent.start_ns = root, started
        yield agent

    def request(self, history, answer):
        sent, received = json.dumps(history), json.dumps([answer])
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4o",
            "gen_ai.response.model": "gpt-4o-2024-08-06",
            "gen_ai.response.id": f"chatcmpl-{self.id(12)}",
            "gen_ai.response.finish_reasons": ["stop" if "content" in answer["parts"][0] else "tool_calls"],
            "gen_ai.usage.input_tokens": 400 + len(sent) // 4,
            "gen_ai.usage.output_tokens": len(received) // 4,
            "gen_ai.system_instructions": self.system,
            "gen_ai.tool.definitions": self.definitions,
            "gen_ai.input.messages": sent,
            "gen_ai.output.messages": received,
        }

    def span(self, trace, parent, name, attributes):
        start, self.clock = self.clock, self.clock + self.random.randrange(MILLISECOND)
        return Span(
            origin=self.origin,
            trace_id=trace,
            span_id=self.id(8),
            parent_span_id=parent,
            name=name,
            kind=1,
            start_ns=start,
            end_ns=self.clock,
            attributes=attributes,
        )


def message(role, **part):
    return {"role": role, "parts": [part]}
