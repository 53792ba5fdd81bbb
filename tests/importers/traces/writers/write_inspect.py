import shutil

import shop
from inspect_ai import Task, eval
from inspect_ai.agent import as_tool, react
from inspect_ai.dataset import Sample
from inspect_ai.log import write_eval_log
from inspect_ai.scorer import includes, model_graded_qa
from inspect_ai.tool import ToolError, tool


@tool
def track():
    async def execute(order: int):
        """Track.

        Args:
            order: Its number.
        """
        try:
            return shop.track(order)
        except LookupError as error:
            raise ToolError(str(error)) from None

    return execute


clerk = react(name="clerk", description="Tracks orders.", tools=[track()], submit=False)
task = Task(
    name="orders",
    dataset=[Sample(id="delegated", input="Ask the clerk.", target="shipped")],
    solver=react(name="desk", prompt="Be brief. " * 20, tools=[as_tool(clerk)], submit=False),
    scorer=[includes(), model_graded_qa()],
)
(log,) = eval(task, model="openai/gpt-4o-mini", log_dir="logs", display="none")
shutil.copy(log.location, "out/inspect.eval")
write_eval_log(log, "out/inspect.json", format="json")
