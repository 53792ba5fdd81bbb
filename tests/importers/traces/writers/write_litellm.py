import asyncio
import time

import litellm
import shop
from opentelemetry import trace

exporter = shop.memory_tracing()
litellm.callbacks = ["otel"]
loop = asyncio.new_event_loop()


def create(**request):
    response = loop.run_until_complete(litellm.acompletion(**request))
    loop.run_until_complete(asyncio.sleep(1))
    return response


with trace.get_tracer("shop").start_as_current_span("shop"):
    shop.answer(shop.QUESTION, create)
time.sleep(1)
shop.save_spans(exporter, "out/litellm.binpb")
