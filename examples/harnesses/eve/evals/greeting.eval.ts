import { defineEval } from "eve/evals";

export default defineEval({
  async test(t) {
    const { session } = await t.send("Hi.");
    await session.send("Are you still there?");
    t.succeeded();
  },
});
