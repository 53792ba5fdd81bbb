import { Experimental_DecisionMockModelV4 as MockJudge } from "ai/test";
import { defineEvalConfig } from "eve/evals";

// A scripted judge, so that the example needs no key.
const model = new MockJudge({
  doDecide: async ({ questions }) => ({
    answers: Object.fromEntries(Object.keys(questions).map((key) => [key, { type: "boolean", probability: 0.9 }])),
    usage: { inputTokens: 5000, outputTokens: 10 },
    warnings: [],
  }),
});

export default defineEvalConfig({ judge: { model } });
