"""One small agent on each real client, with no tracing: python librarian.py CLIENT [stream].

Each asks the same question in three conversations at once.
"""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

STREAM = "stream" in sys.argv
QUESTION, SYSTEM = "Are Emma and Ulysses on the shelf?", "You are a librarian."
SCHEMA = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
TOOL = {"name": "find_book", "description": "Find a book.", "parameters": SCHEMA}


def find_book(title: str) -> str:
    """Find a book."""
    return f"{title} is on shelf 4"


def chat_loop(complete):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]
    while (reply := complete(messages=messages, tools=[{"type": "function", "function": TOOL}])).tool_calls:
        calls = [
            call.model_dump(include={"id": True, "type": True, "function": {"name", "arguments"}})
            for call in reply.tool_calls
        ]
        messages.append({"role": "assistant", "tool_calls": calls})
        for call in reply.tool_calls:
            result = find_book(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return reply.content


def openai_chat():
    from openai import OpenAI

    chat = OpenAI().chat.completions

    def complete(messages, tools):
        if not STREAM:
            return chat.create(model="gpt-4o", messages=messages, tools=tools).choices[0].message
        tools = [{"type": "function", "function": TOOL | {"strict": True}}]
        with chat.stream(model="gpt-4o", messages=messages, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message

    return lambda: chat_loop(complete)


def openai_responses():
    from openai import OpenAI

    responses = OpenAI().responses

    def ask():
        more = {"input": QUESTION}
        while True:
            request = {
                "model": "gpt-4o",
                "instructions": SYSTEM,
                "tools": [{"type": "function", **TOOL}],
                **more,
            }
            reply = (
                list(responses.create(**request, stream=True))[-1].response
                if STREAM
                else responses.create(**request)
            )
            results = [
                {
                    "type": "function_call_output",
                    "call_id": item.call_id,
                    "output": find_book(**json.loads(item.arguments)),
                }
                for item in reply.output
                if item.type == "function_call"
            ]
            if not results:
                return reply.output_text
            more = {"input": results, "previous_response_id": reply.id}

    return ask


def anthropic_messages():
    from anthropic import Anthropic

    client, tools = Anthropic().messages, [{"name": "find_book", "input_schema": SCHEMA}]

    def ask():
        messages = [{"role": "user", "content": QUESTION}]
        while True:
            request = {"model": "claude-sonnet-4-5", "max_tokens": 99, "system": SYSTEM, "tools": tools}
            if STREAM:
                with client.stream(messages=messages, **request) as stream:
                    reply = stream.get_final_message()
            else:
                reply = client.create(messages=messages, **request)
            if reply.stop_reason != "tool_use":
                return reply.content[0].text
            results = [
                {"type": "tool_result", "tool_use_id": use.id, "content": find_book(**use.input)}
                for use in reply.content
            ]
            messages += [
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": results},
            ]

    return ask


def google_genai():
    from google import genai

    client = genai.Client()

    def ask():
        chat = client.chats.create(
            model="gemini-2.5-flash", config={"tools": [find_book], "system_instruction": SYSTEM}
        )
        replies = chat.send_message_stream(QUESTION) if STREAM else [chat.send_message(QUESTION)]
        return "".join(part.text or "" for reply in replies for part in reply.parts or ())

    return ask


def lite_llm(model):
    import litellm

    def complete(**request):
        reply = litellm.completion(model=model, stream=STREAM, **request)
        return (litellm.stream_chunk_builder(list(reply)) if STREAM else reply).choices[0].message

    return lambda: chat_loop(complete)


def langgraph(model):
    from langchain.agents import create_agent
    from langchain.chat_models import init_chat_model

    agent = create_agent(init_chat_model(model, streaming=STREAM), [find_book], system_prompt=SYSTEM)
    return lambda: agent.invoke({"messages": [("user", QUESTION)]})["messages"][-1].text


def openai_agents():
    from agents import Agent, RunConfig, Runner, function_tool
    from agents.models.openai_provider import OpenAIProvider
    from openai import AsyncOpenAI

    agent = Agent(name="librarian", model="gpt-4o", instructions=SYSTEM, tools=[function_tool(find_book)])

    async def ask():
        async with AsyncOpenAI() as client:
            config = RunConfig(model_provider=OpenAIProvider(openai_client=client), tracing_disabled=True)
            if not STREAM:
                return (await Runner.run(agent, QUESTION, run_config=config)).final_output
            result = Runner.run_streamed(agent, QUESTION, run_config=config)
            async for _ in result.stream_events():
                pass
            return result.final_output

    return lambda: asyncio.run(ask())


if __name__ == "__main__":
    name, _, model = sys.argv[1].partition("=")
    agent = globals()[name](*filter(None, [model]))
    with ThreadPoolExecutor(3) as pool:
        print(*pool.map(lambda _: agent(), range(3)), sep="\n")
