"""Two cases and a judge, whose model is scripted too."""

import logfire
from agent import answer
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected, LLMJudge

# pydantic-evals writes its case spans through logfire, which exports to OTEL_EXPORTER_OTLP_ENDPOINT.
logfire.configure(send_to_logfire=False, console=False)
logfire.instrument_pydantic_ai()


def judge(messages, info):
    grade = ToolCallPart(info.output_tools[0].name, {"reason": "Polite.", "pass": True, "score": 0.9})
    return ModelResponse([grade], usage=RequestUsage(input_tokens=5000, output_tokens=10))


dataset = Dataset(
    name="shop",
    cases=[
        Case(name="refund", inputs="Refund order A-100.", expected_output="Refunded 49.99."),
        Case(name="greeting", inputs="Hi.", expected_output="Hello!"),
    ],
    evaluators=[
        EqualsExpected(),
        LLMJudge("The reply is polite.", model=FunctionModel(judge), score={"evaluation_name": "politeness"}),
    ],
)
dataset.evaluate_sync(answer, progress=False).print()
