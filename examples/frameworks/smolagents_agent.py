"""smolagents' `ToolCallingAgent`."""

from uuid import uuid4

import library
import telemetry
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

telemetry.start()
model = OpenAIServerModel(library.MODEL)
critic = ToolCallingAgent(
    [], model, name="critic", description="Reviews a book.", instructions=library.CRITIC_INSTRUCTIONS
)
agent = ToolCallingAgent(
    [tool(library.find_book), tool(library.renew_loan)],
    model,
    name="librarian",
    instructions=library.INSTRUCTIONS,
    managed_agents=[critic],
)

for turns in library.CONVERSATIONS:
    session = uuid4()
    for turn, text in enumerate(turns):
        with telemetry.conversation(session):
            print(agent.run(text, reset=turn == 0))
