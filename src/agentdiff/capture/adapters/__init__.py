"""Turns what an agent returns into a transcript. Standard library only: no framework is imported."""

from agentdiff.capture.adapters.claude import from_claude_agent_sdk
from agentdiff.capture.adapters.langgraph import from_langgraph
from agentdiff.capture.adapters.openai_agents import from_openai_agents
from agentdiff.capture.adapters.openai_chat import from_openai_messages
from agentdiff.capture.adapters.returned import transcript_of
from agentdiff.capture.adapters.transcript import Entry, Transcript

__all__ = [
    "Entry",
    "Transcript",
    "from_claude_agent_sdk",
    "from_langgraph",
    "from_openai_agents",
    "from_openai_messages",
    "transcript_of",
]
