// The same agent on the AI SDK, with no tracing: node librarian.mjs PROVIDER [stream]
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const env = process.env;
const model = {
  "openai-chat": () => openai.chat("gpt-4o"),
  "openai-responses": () => openai("gpt-4o"),
  anthropic: () => createAnthropic()("claude-sonnet-4-5"),
  // This provider reads no variable for its address, so it has the line that agentdiff suggests.
  google: () => createGoogleGenerativeAI({ baseURL: env.GEMINI_API_BASE, apiKey: "unused" })("gemini-2.5-flash"),
}[process.argv[2]]();

async function ask() {
  const result = await (process.argv[3] ? streamText : generateText)({
    model,
    system: "You are a librarian.",
    prompt: "Are Emma and Ulysses on the shelf?",
    stopWhen: stepCountIs(5),
    tools: {
      find_book: tool({
        inputSchema: z.object({ title: z.string() }),
        execute: async ({ title }) => `${title} is on shelf 4`,
      }),
    },
  });
  return await result.text;
}
console.log((await Promise.all([ask(), ask(), ask()])).join("\n"));
