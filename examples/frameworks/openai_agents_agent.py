"""The OpenAI Agents SDK."""

from uuid import uuid4

import library
import telemetry
from agents import Agent, Runner, function_tool, set_trace_processors

# Otherwise the SDK also uploads its traces to OpenAI.
set_trace_processors([])
telemetry.start()

critic = Agent(name="critic", model=library.MODEL, instructions=library.CRITIC_INSTRUCTIONS)
agent = Agent(
    name="librarian",
    model=library.MODEL,
    instructions=library.INSTRUCTIONS,
    tools=[
        function_tool(library.find_book),
        function_tool(library.renew_loan),
        critic.as_tool("critic", "Have a book reviewed."),
    ],
)

for turns in library.CONVERSATIONS:
    session, history = uuid4(), []
    for text in turns:
        with telemetry.conversation(session):
            result = Runner.run_sync(agent, [*history, {"role": "user", "content": text}])
        history = result.to_input_list()
        print(result.final_output)
