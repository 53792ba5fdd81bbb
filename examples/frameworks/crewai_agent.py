"""CrewAI."""

from uuid import uuid4

import library
import telemetry
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

telemetry.start()
model = LLM(model=library.MODEL)
critic = Agent(role="critic", goal="Review books.", backstory=library.CRITIC_INSTRUCTIONS, llm=model)
agent = Agent(
    role="librarian",
    goal="Help readers.",
    backstory=library.INSTRUCTIONS,
    llm=model,
    tools=[tool(library.find_book), tool(library.renew_loan)],
    allow_delegation=True,
)

for turns in library.CONVERSATIONS:
    session = uuid4()
    for text in turns:
        task = Task(description=text, expected_output="A short answer.", agent=agent)
        with telemetry.conversation(session):
            print(Crew(agents=[agent, critic], tasks=[task]).kickoff())
