"""A scripted agent with no instrumentation. It returns its messages, as OpenAI's chat API shapes them."""

import json

AMOUNT = 49.99
USAGE = {"model": "gpt-4o-mini", "prompt_tokens": 200, "completion_tokens": 20}


def run(question):
    if "Refund" not in question:
        return {"messages": [{"role": "assistant", "content": "Hello!"}], "usage": USAGE}
    refund = {"name": "issue_refund", "arguments": json.dumps({"order": "A-100", "amount": AMOUNT})}
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": refund}]},
        {"role": "tool", "tool_call_id": "1", "content": "refunded"},
        {"role": "assistant", "content": f"Refunded {AMOUNT}."},
    ]
    return {"messages": messages, "usage": USAGE}
