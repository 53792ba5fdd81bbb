"""A support agent on OpenAI's client. It has no tracing, and knows nothing of agentdiff."""

import json
from pathlib import Path

from openai import OpenAI

ORDERS = {"A-100": {"total": 49.99, "age_days": 3}, "B-200": {"total": 120.0, "age_days": 95}}


def look_up_order(order):
    return ORDERS[order]


def check_policy(order):
    return {"refundable": ORDERS[order]["age_days"] <= 30}


def issue_refund(order, amount):
    return {"refunded": amount}


def definition(function, description, **types):
    parameters = {"type": "object", "properties": {name: {"type": kind} for name, kind in types.items()}}
    described = {"name": function.__name__, "description": description, "parameters": parameters}
    return {"type": "function", "function": described}


TOOLS = [
    definition(look_up_order, "Get an order's total and age.", order="string"),
    definition(check_policy, "Say whether an order may be refunded.", order="string"),
    definition(issue_refund, "Pay a customer back.", order="string", amount="number"),
]
FUNCTIONS = {function.__name__: function for function in (look_up_order, check_policy, issue_refund)}
client = OpenAI()


def answer(question):
    prompt = Path(__file__).with_name("prompt.md").read_text()
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
