import shop
from langfuse import Langfuse, observe
from langfuse.openai import OpenAI
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

exporter = InMemorySpanExporter()
client = Langfuse(
    public_key="unused", secret_key="unused", base_url=str(OpenAI().base_url), span_exporter=exporter
)


@observe(name="shop")
def ask(question):
    return shop.answer(question, OpenAI().chat.completions.create, observe(as_type="tool")(shop.track))


ask(shop.QUESTION)
client.flush()
shop.save_spans(exporter, "out/langfuse.binpb")
