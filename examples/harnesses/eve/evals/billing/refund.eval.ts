import { defineEval } from "eve/evals";
import { includes } from "eve/evals/expect";

export default defineEval({
  async test(t) {
    const turn = await t.send("Refund order A-100.");
    t.succeeded();
    t.calledTool("issue_refund");
    t.check(turn.reply, includes("Refunded 49.99")).label("right-amount");
    t.judge("The reply is polite.").label("politeness").atLeast(0.8);
  },
});
