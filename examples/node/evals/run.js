// All that agentdiff needs from an eval harness: a span around each case, with its task and its outcome.
import { answer } from "../agent.js";
import { inSpan, provider } from "../tracing.js";

const CASES = [{ task: "revenue", question: "What was revenue in the north?", expected: "$120,000" }];

// Optional. It lets agentdiff rerun only the tasks in which it suspects a change.
const wanted = process.env.AGENTDIFF_TASKS?.split(",");

for (const { task, question, expected } of CASES) {
  if (wanted && !wanted.includes(task)) continue;
  await inSpan(task, { "agentdiff.task": task }, async (span) => {
    const passed = (await answer(question)).includes(expected);
    span.setAttribute("agentdiff.passed", passed);
    console.log(passed ? "pass" : "FAIL", task);
    if (!passed) process.exitCode = 1;
  });
}

// Node exits without sending the last batch of spans unless it is told to.
await provider.shutdown();
