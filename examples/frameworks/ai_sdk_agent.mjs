// The Vercel AI SDK, version 7. With the argument "legacy" it sends the `ai.*` spans of earlier versions.
import { openai } from "@ai-sdk/openai";
import { LegacyOpenTelemetry, OpenTelemetry } from "@ai-sdk/otel";
import { trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { registerTelemetry, tool, ToolLoopAgent } from "ai";
import { z } from "zod";

const sdk = new NodeSDK();
sdk.start();
registerTelemetry(process.argv[2] === "legacy" ? new LegacyOpenTelemetry() : new OpenTelemetry());

const model = openai.chat("gpt-4o-mini");
const critic = new ToolLoopAgent({
  model,
  instructions: "You review books in one line.",
  telemetry: { functionId: "critic" },
});
const agent = new ToolLoopAgent({
  model,
  instructions: "You work at a library's help desk.",
  telemetry: { functionId: "librarian" },
  tools: {
    find_book: tool({
      inputSchema: z.object({ title: z.string() }),
      execute: async ({ title }) => {
        if (title !== "Emma") throw new Error(`${title} is not in the catalogue`);
        return "Shelf 12";
      },
    }),
    renew_loan: tool({
      inputSchema: z.object({ loan: z.string(), days: z.number() }),
      execute: async ({ loan, days }) => `${loan} is renewed for ${days} days`,
    }),
    critic: tool({
      inputSchema: z.object({ request: z.string() }),
      execute: async ({ request }) => (await critic.generate({ prompt: request })).text,
    }),
  },
});

const conversations = [
  ["Are Emma and Ulysses on the shelf?"],
  ["Recommend a novel."],
  ["Please renew my loan.", "It is loan L-7."],
];
for (const turns of conversations) {
  const attributes = { "session.id": crypto.randomUUID() };
  const messages = [];
  for (const content of turns) {
    await trace.getTracer("library").startActiveSpan("turn", { attributes }, async (span) => {
      messages.push({ role: "user", content });
      const result = await agent.generate({ messages });
      messages.push(...result.response.messages);
      console.log(result.text);
      span.end();
    });
  }
}
await sdk.shutdown();
