"""A shop's agent. Its model is scripted, so that the example needs no key."""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

AMOUNT = 49.99


def script(messages, info):
    if "Refund" not in messages[0].parts[-1].content:
        part = TextPart("Hello!")
    elif len(messages) == 1:
        part = ToolCallPart("issue_refund", {"order": "A-100", "amount": AMOUNT})
    else:
        part = TextPart(f"Refunded {AMOUNT}.")
    return ModelResponse([part], usage=RequestUsage(input_tokens=100, output_tokens=10))


agent = Agent(FunctionModel(script), name="shop")


@agent.tool_plain
def issue_refund(order: str, amount: float) -> str:
    """Refund an order."""
    return f"refunded {amount} for {order}"


async def answer(question: str) -> str:
    return (await agent.run(question)).output
