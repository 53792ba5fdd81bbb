"""LlamaIndex's `FunctionAgent`."""

import asyncio
from uuid import uuid4

import library
import telemetry
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI

telemetry.start()
# A streamed response has no token counts unless they are asked for.
model = OpenAI(model=library.MODEL, additional_kwargs={"stream_options": {"include_usage": True}})
reviewer = FunctionAgent(name="critic", llm=model, system_prompt=library.CRITIC_INSTRUCTIONS)


async def critic(request: str) -> str:
    """Have a book reviewed."""
    return str(await reviewer.run(user_msg=request))


agent = FunctionAgent(
    name="librarian",
    llm=model,
    system_prompt=library.INSTRUCTIONS,
    tools=[library.find_book, library.renew_loan, critic],
)


async def main():
    for turns in library.CONVERSATIONS:
        session, context = uuid4(), Context(agent)
        for text in turns:
            with telemetry.conversation(session):
                print(await agent.run(user_msg=text, ctx=context))


asyncio.run(main())
