"""The Claude Agent SDK. Claude Code exports, switched on by variables that `agentdiff exec` sets."""

import asyncio

import library
from claude_agent_sdk import AgentDefinition, ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server, tool


@tool("find_book", "Say where a book is.", {"title": str})
async def find_book(arguments):
    return {"content": [{"type": "text", "text": library.find_book(**arguments)}]}


@tool("renew_loan", "Renew a loan.", {"loan": str, "days": int})
async def renew_loan(arguments):
    return {"content": [{"type": "text", "text": library.renew_loan(**arguments)}]}


options = ClaudeAgentOptions(
    model="claude-haiku-4-5",
    system_prompt=library.INSTRUCTIONS,
    tools=["Agent"],
    mcp_servers={"library": create_sdk_mcp_server("library", tools=[find_book, renew_loan])},
    allowed_tools=["Agent", "mcp__library__find_book", "mcp__library__renew_loan"],
    agents={"critic": AgentDefinition("Reviews a book.", library.CRITIC_INSTRUCTIONS)},
    setting_sources=[],
)


async def main():
    for turns in library.CONVERSATIONS:
        async with ClaudeSDKClient(options) as client:
            for text in turns:
                await client.query(text)
                *_, result = [message async for message in client.receive_response()]
                print(result.result)


asyncio.run(main())
