import { defineAgent } from "eve";
import { mockModel } from "eve/evals";

export default defineAgent({
  description: "Checks a refund.",
  model: mockModel({
    modelId: "gpt-4o-mini",
    provider: "openai",
    respond: () => ({ text: "Approved.", usage: { inputTokens: 30, outputTokens: 3 } }),
  }),
});
