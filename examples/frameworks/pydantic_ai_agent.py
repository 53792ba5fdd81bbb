"""Pydantic AI, which instruments itself."""

import library
import telemetry
from pydantic_ai import Agent, ModelRetry

telemetry.start()
Agent.instrument_all()

model = f"openai-chat:{library.MODEL}"
reviewer = Agent(model, name="critic", instructions=library.CRITIC_INSTRUCTIONS)
agent = Agent(model, name="librarian", instructions=library.INSTRUCTIONS, tools=[library.renew_loan])


@agent.tool_plain
def find_book(title: str) -> str:
    """Say where a book is."""
    try:
        return library.find_book(title)
    except LookupError as error:
        raise ModelRetry(str(error)) from error


@agent.tool_plain
async def critic(request: str) -> str:
    """Have a book reviewed."""
    return (await reviewer.run(request)).output


for turns in library.CONVERSATIONS:
    history = None
    for text in turns:
        result = agent.run_sync(text, message_history=history)
        history = result.all_messages()
        print(result.output)
