// A scripted model and tool that leave the spans an instrumented SDK would, so that no key is needed.
import { trace } from "@opentelemetry/api";

const span = (name, attributes) => trace.getTracer("shop").startSpan(name, { attributes }).end();

export function chat(reply, inputTokens = 100) {
  span("chat gpt-4o-mini", {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "gpt-4o-mini",
    "gen_ai.usage.input_tokens": inputTokens,
    "gen_ai.usage.output_tokens": 10,
  });
  return reply;
}

export function tool(name, args) {
  span(`execute_tool ${name}`, {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.call.arguments": JSON.stringify(args),
  });
}
