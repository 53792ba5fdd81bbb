"""Microsoft Agent Framework, which instruments itself."""

import asyncio

import library
import telemetry
from agent_framework import Agent
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient

telemetry.start()
enable_instrumentation(enable_sensitive_data=True)

client = OpenAIChatCompletionClient(model=library.MODEL)
critic = Agent(client, name="critic", instructions=library.CRITIC_INSTRUCTIONS)
agent = Agent(
    client,
    name="librarian",
    instructions=library.INSTRUCTIONS,
    tools=[library.find_book, library.renew_loan, critic.as_tool()],
)


async def main():
    for turns in library.CONVERSATIONS:
        session = agent.create_session()
        for text in turns:
            with telemetry.conversation(session.session_id):
                print(await agent.run(text, session=session))


asyncio.run(main())
