"""Agno."""

from uuid import uuid4

import library
import telemetry
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat

telemetry.start()
model = OpenAIChat(id=library.MODEL)
reviewer = Agent(name="critic", model=model, instructions=library.CRITIC_INSTRUCTIONS, telemetry=False)


def critic(request: str) -> str:
    """Have a book reviewed."""
    return reviewer.run(request).content


agent = Agent(
    name="librarian",
    model=model,
    instructions=library.INSTRUCTIONS,
    tools=[library.find_book, library.renew_loan, critic],
    db=InMemoryDb(),
    add_history_to_context=True,
    telemetry=False,
)

for turns in library.CONVERSATIONS:
    # Left to itself, an agent keeps one session for good, and all it does would be one run.
    session = str(uuid4())
    for text in turns:
        print(agent.run(text, session_id=session).content)
