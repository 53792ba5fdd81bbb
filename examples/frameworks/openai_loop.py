"""No framework: a loop around OpenAI's client."""

import json
from uuid import uuid4

import library
import telemetry
from openai import OpenAI
from pydantic import TypeAdapter

telemetry.start()
client = OpenAI()


def critic(request: str) -> str:
    """Have a book reviewed."""
    messages = [{"role": "system", "content": library.CRITIC_INSTRUCTIONS}]
    return answer([*messages, {"role": "user", "content": request}], [])


def answer(messages, functions):
    by_name = {function.__name__: function for function in functions}
    tools = [
        {"type": "function", "function": {"name": name, "parameters": TypeAdapter(function).json_schema()}}
        for name, function in by_name.items()
    ]
    while True:
        reply = client.chat.completions.create(model=library.MODEL, messages=messages, tools=tools)
        message = reply.choices[0].message
        messages.append(message.model_dump(exclude_none=True))
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            try:
                result = by_name[call.function.name](**json.loads(call.function.arguments))
            except LookupError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


for turns in library.CONVERSATIONS:
    session, history = uuid4(), [{"role": "system", "content": library.INSTRUCTIONS}]
    for text in turns:
        # Without a span around the loop, each request would be a trace, and so a run, of its own.
        with telemetry.conversation(session):
            history.append({"role": "user", "content": text})
            print(answer(history, [library.find_book, library.renew_loan, critic]))
