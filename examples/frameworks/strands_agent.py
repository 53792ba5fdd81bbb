"""Strands Agents, which instruments itself."""

from uuid import uuid4

import library
import telemetry
from strands import Agent, tool
from strands.models.openai import OpenAIModel

telemetry.start()
common = {"model": OpenAIModel(model_id=library.MODEL), "callback_handler": None}


@tool
def critic(request: str) -> str:
    """Have a book reviewed."""
    return str(Agent(name="critic", system_prompt=library.CRITIC_INSTRUCTIONS, **common)(request))


for turns in library.CONVERSATIONS:
    agent = Agent(
        name="librarian",
        system_prompt=library.INSTRUCTIONS,
        tools=[tool(library.find_book), tool(library.renew_loan), critic],
        trace_attributes={"session.id": str(uuid4())},
        **common,
    )
    for text in turns:
        print(agent(text))
