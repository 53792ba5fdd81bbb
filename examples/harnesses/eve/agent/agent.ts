import { defineAgent } from "eve";
import { mockModel } from "eve/evals";

const AMOUNT = 49.99;

// A scripted model, so that the example needs no key.
const PLAN = [
  { name: "eve__skill", input: { name: "refund-policy" } },
  { name: "issue_refund", input: { order: "A-100", amount: AMOUNT } },
  { name: "auditor", input: { message: "Check the refund of A-100." } },
];

export default defineAgent({
  model: mockModel({
    modelId: "gpt-4o-mini",
    provider: "openai",
    respond: ({ userMessages, toolResults }) => {
      const usage = { inputTokens: 100, outputTokens: 10 };
      if (!userMessages[0].includes("Refund")) return { text: "Hello!", usage };
      const next = PLAN[toolResults.length];
      return next ? { toolCalls: [next], usage } : { text: `Refunded ${AMOUNT}.`, usage };
    },
  }),
});
