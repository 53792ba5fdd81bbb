"""LangGraph, through LangChain's `create_agent`."""

from uuid import uuid4

import library
import telemetry
from langchain.agents import create_agent
from langchain_core.tools import ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

telemetry.start()
model = ChatOpenAI(model=library.MODEL)
reviewer = create_agent(model, name="critic", system_prompt=library.CRITIC_INSTRUCTIONS)


@tool
def find_book(title: str) -> str:
    """Say where a book is."""
    try:
        return library.find_book(title)
    except LookupError as error:
        raise ToolException(str(error)) from error


@tool
def critic(request: str) -> str:
    """Have a book reviewed."""
    return reviewer.invoke({"messages": [("user", request)]})["messages"][-1].content


find_book.handle_tool_error = True
agent = create_agent(
    model,
    [find_book, library.renew_loan, critic],
    name="librarian",
    system_prompt=library.INSTRUCTIONS,
    checkpointer=InMemorySaver(),
)

for turns in library.CONVERSATIONS:
    config = {"configurable": {"thread_id": str(uuid4())}}
    for text in turns:
        print(agent.invoke({"messages": [("user", text)]}, config)["messages"][-1].content)
