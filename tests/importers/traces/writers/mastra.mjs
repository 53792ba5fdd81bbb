import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { Observability } from "@mastra/observability";
import { OtelExporter } from "@mastra/otel-exporter";
import { z } from "zod";

const server = createServer(async (request, response) => {
  appendFileSync("out/mastra.jsonl", `${await text(request)}\n`);
  response.end("{}");
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const custom = { endpoint: `http://127.0.0.1:${server.address().port}/v1/traces`, protocol: "http/json" };
const exporter = new OtelExporter({ provider: { custom } });

const track = createTool({
  id: "track",
  description: "Track.",
  inputSchema: z.object({ order: z.number() }),
  execute: async ({ order }) => {
    if (order !== 7) throw new Error("no such order");
    return "shipped";
  },
});
const model = openai.chat("gpt-4o-mini");
const mastra = new Mastra({
  agents: { shop: new Agent({ id: "shop", name: "shop", instructions: "Be brief.", model, tools: { track } }) },
  observability: new Observability({ configs: { otel: { serviceName: "shop", exporters: [exporter] } } }),
});
await mastra.getAgent("shop").generate("Where are orders 7 and 8?");
await new Promise((settled) => setTimeout(settled, 1000));
await exporter.shutdown();
process.exit(0);
