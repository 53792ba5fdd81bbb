"""Google's Agent Development Kit, which instruments itself."""

import asyncio

import library
import telemetry
from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import Content, Part

telemetry.start()


def find_book(title: str) -> dict:
    """Say where a book is."""
    try:
        return {"result": library.find_book(title)}
    except LookupError as error:
        return {"error": str(error)}


model = LiteLlm(model=f"openai/{library.MODEL}")
critic = Agent(name="critic", model=model, instruction=library.CRITIC_INSTRUCTIONS)
agent = Agent(
    name="librarian",
    model=model,
    instruction=library.INSTRUCTIONS,
    tools=[find_book, library.renew_loan, AgentTool(critic)],
)


async def main():
    runner = InMemoryRunner(agent, app_name="library")
    for turns in library.CONVERSATIONS:
        session = await runner.session_service.create_session(app_name="library", user_id="reader")
        for text in turns:
            message = Content(role="user", parts=[Part(text=text)])
            async for event in runner.run_async(user_id="reader", session_id=session.id, new_message=message):
                if event.is_final_response():
                    print(event.content.parts[0].text)


asyncio.run(main())
