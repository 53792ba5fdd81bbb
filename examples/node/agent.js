// A small agent that answers questions about sales, traced with the OpenTelemetry SDK and nothing else.
import { readFileSync } from "node:fs";
import { complete, MODEL } from "./model.js";
import { inSpan } from "./tracing.js";

const INSTRUCTIONS = readFileSync(new URL("instructions.md", import.meta.url), "utf8");
const REVENUE = { north: "$120,000", south: "$95,000" };

const TOOLS = {
  lookup_revenue: ({ region }) => `Revenue in the ${region} was ${REVENUE[region]}.`,
};
const SUBAGENTS = {
  reporter: ({ facts }) => runAgent("reporter", "Write the facts up for an executive.", facts),
};

export const answer = (question) => runAgent("analyst", INSTRUCTIONS, question);

function runAgent(name, instructions, question) {
  return operation("invoke_agent", name, { "gen_ai.agent.name": name }, async () => {
    const messages = [question];
    for (;;) {
      const reply = await askModel(instructions, messages);
      if (!reply.call) return reply.text;
      messages.push(await act(reply.call, reply.args));
    }
  });
}

function askModel(instructions, messages) {
  return operation("chat", MODEL, { "gen_ai.request.model": MODEL }, async (span) => {
    const reply = await complete(instructions, messages);
    span.setAttribute("gen_ai.usage.input_tokens", reply.inputTokens);
    span.setAttribute("gen_ai.usage.output_tokens", reply.outputTokens);
    return reply;
  });
}

function act(name, args) {
  if (name in SUBAGENTS) return SUBAGENTS[name](args);
  const attributes = { "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": JSON.stringify(args) };
  return operation("execute_tool", name, attributes, () => TOOLS[name](args));
}

function operation(kind, name, attributes, work) {
  return inSpan(`${kind} ${name}`, { "gen_ai.operation.name": kind, ...attributes }, work);
}
