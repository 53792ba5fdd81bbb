"""Each way in which the examples' agents are instrumented, and what it is known to leave out."""

from dataclasses import dataclass, field

from tests.support.places import ROOT

CAPTURES = ROOT / "tests" / "runs" / "assemble" / "captures"
OPENINFERENCE = "openinference-instrumentation-"
OPENLLMETRY = "opentelemetry-instrumentation-"
OFFICIAL = "opentelemetry-instrumentation-genai-"
SDK = ("opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http", "opentelemetry-instrumentation>=0.60b0")
MLFLOW = ("mlflow-skinny", "mlflow-tracing")
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
IN_EVENTS = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "EVENT_ONLY"}
LANGSMITH = dict.fromkeys(("LANGSMITH_TRACING", "LANGSMITH_OTEL_ENABLED", "LANGSMITH_OTEL_ONLY"), "true")


@dataclass(frozen=True)
class Recipe:
    file: str
    packages: tuple
    arguments: tuple = ()
    variables: dict = field(default_factory=dict)
    lacks: tuple = ()
    """Of "cache", "errors" (of tools), "agent" (its name) and "turns" (a session id)."""
    agent: str = "librarian"


def framework(file, *packages):
    def recipe(*arguments, needs=(), **fields):
        instrumentors = [argument for argument in arguments if "." not in argument]
        return Recipe(file, (*SDK, *packages, *needs, *instrumentors), arguments, **fields)

    return recipe


adk = framework("google_adk_agent.py", "litellm")
agent_framework = framework("agent_framework_agent.py", "agent-framework-core", "agent-framework-openai")
agno = framework("agno_agent.py", "agno", "openai", "sqlalchemy")
crewai = framework("crewai_agent.py", "crewai")
langgraph = framework("langgraph_agent.py", "langchain", "langchain-openai")
llamaindex = framework("llamaindex_agent.py", "llama-index-core", "llama-index-llms-openai")
loop = framework("openai_loop.py", "openai", "httpx")
openai_agents = framework("openai_agents_agent.py", "openai-agents", "httpx")
pydantic_ai = framework("pydantic_ai_agent.py", "pydantic-ai-slim[openai]")
smolagents = framework("smolagents_agent.py", "smolagents[openai]")
strands = framework("strands_agent.py", "strands-agents[openai]>=1.60")
AI_SDK = ("ai@7", "@ai-sdk/openai", "@ai-sdk/otel", "@opentelemetry/api", "@opentelemetry/sdk-node", "zod")
BARE = ("errors", "agent")

RECIPES = {
    "adk": adk(needs=["google-adk>=2"]),
    "adk-1": adk(needs=["google-adk>=1.25,<2"]),
    "adk-openinference": adk(OPENINFERENCE + "google-adk", needs=["google-adk>=2"]),
    "agent-framework": agent_framework(),
    "agno-official": agno(OFFICIAL + "agno", OFFICIAL + "openai"),
    "agno-openinference": agno(OPENINFERENCE + "agno"),
    "agno-two-instrumentors": agno(OPENINFERENCE + "agno", OPENINFERENCE + "openai"),
    "ai-sdk": Recipe("ai_sdk_agent.mjs", AI_SDK),
    "ai-sdk-legacy": Recipe("ai_sdk_agent.mjs", AI_SDK, ("legacy",)),
    "claude-agent-sdk": Recipe("claude_agent.py", ("claude-agent-sdk",), agent="claude-code"),
    "claude-agent-sdk-logs": Recipe(
        "claude_agent.py",
        ("claude-agent-sdk",),
        agent="claude-code",
        variables={"CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "0"},
    ),
    "crewai-openinference": crewai(OPENINFERENCE + "crewai", OPENINFERENCE + "openai"),
    "crewai-openllmetry": crewai(OPENLLMETRY + "crewai", OPENLLMETRY + "openai", lacks=("errors",)),
    "langgraph-langsmith": langgraph(needs=["langsmith[otel]"], variables=LANGSMITH),
    "langgraph-mlflow": langgraph("mlflow.langchain", needs=MLFLOW),
    "langgraph-official": langgraph(OFFICIAL + "langchain", lacks=("errors",)),
    "langgraph-openinference": langgraph(OPENINFERENCE + "langchain"),
    "langgraph-openllmetry": langgraph(OPENLLMETRY + "langchain"),
    "langgraph-twice": langgraph(OPENINFERENCE + "langchain", OPENLLMETRY + "langchain"),
    "langgraph-two-instrumentors": langgraph(OPENINFERENCE + "langchain", OPENINFERENCE + "openai"),
    "llamaindex-official": llamaindex(OFFICIAL + "llama-index", OFFICIAL + "openai"),
    "llamaindex-openinference": llamaindex(OPENINFERENCE + "llama-index"),
    "llamaindex-openllmetry": llamaindex(
        OPENLLMETRY + "llamaindex", OPENLLMETRY + "openai", lacks=("errors",)
    ),
    "openai-agents-logfire": openai_agents("logfire.openai_agents", needs=["logfire"]),
    "openai-agents-mlflow": openai_agents("mlflow.openai", needs=MLFLOW, lacks=("turns",)),
    "openai-agents-official": openai_agents(OFFICIAL + "openai-agents", OFFICIAL + "openai"),
    "openai-agents-openinference": openai_agents(OPENINFERENCE + "openai-agents"),
    "openai-agents-openllmetry": openai_agents(OPENLLMETRY + "openai-agents"),
    "openai-logfire": loop("logfire.openai", needs=["logfire"], lacks=BARE),
    "openai-official": loop(OFFICIAL + "openai", variables=IN_EVENTS, lacks=BARE),
    "openai-openinference": loop(OPENINFERENCE + "openai", lacks=BARE),
    "openai-openllmetry": loop(OPENLLMETRY + "openai", lacks=BARE),
    "openai-v2": loop(
        "opentelemetry-instrumentation-openai-v2",
        needs=["opentelemetry-util-genai==0.4b0"],
        lacks=(*BARE, "cache"),
    ),
    "pydantic-ai": pydantic_ai(),
    "pydantic-ai-logfire": pydantic_ai("logfire.pydantic_ai", needs=["logfire"]),
    "pydantic-ai-mlflow": pydantic_ai("mlflow.pydantic_ai", needs=MLFLOW, lacks=("turns",)),
    "pydantic-ai-openinference": pydantic_ai(OPENINFERENCE + "pydantic-ai"),
    "pydantic-ai-two-instrumentors": pydantic_ai(OPENINFERENCE + "openai"),
    "smolagents-openinference": smolagents(OPENINFERENCE + "smolagents", lacks=("cache",)),
    "smolagents-two-instrumentors": smolagents(OPENINFERENCE + "smolagents", OPENINFERENCE + "openai"),
    "strands": strands(),
    "strands-latest": strands(variables=LATEST),
    "strands-openinference": strands(OPENINFERENCE + "strands-agents"),
}
