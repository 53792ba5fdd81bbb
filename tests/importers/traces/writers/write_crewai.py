"""CrewAI's own tracing, with no instrumentor."""

import shop
from crewai import Agent, Crew, Task
from crewai.telemetry.tracing.session import telemetry_session
from crewai.tools import tool
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@tool
def track(order: int) -> str:
    """Track."""
    return shop.track(order)


exporter = InMemorySpanExporter()
clerk = Agent(role="shop", goal="Track orders.", backstory="Brief.", tools=[track], llm="gpt-4o-mini")
crew = Crew(agents=[clerk], tasks=[Task(description=shop.QUESTION, expected_output="A line.", agent=clerk)])
with telemetry_session("9d1c2a52-52c5-4c0b-8d7e-0f3a1b2c3d4e", "shop", [exporter]):
    crew.kickoff()
shop.save_spans(exporter, "out/crewai.binpb")
