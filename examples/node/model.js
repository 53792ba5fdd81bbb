// A scripted model, so that the example needs no key. Like a real one, it follows instructions and varies.
import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export const MODEL = "scripted";

export async function complete(instructions, messages) {
  await sleep(randomInt(60, 80));
  const usage = {
    inputTokens: 400 + Math.floor([instructions, ...messages].join(" ").length / 4),
    outputTokens: randomInt(50, 70),
  };
  if (instructions.includes("lookup_revenue") && messages.length === 1) {
    const region = messages[0].includes("north") ? "north" : "south";
    return { ...usage, call: "lookup_revenue", args: { region } };
  }
  if (instructions.includes("reporter") && messages.length === 2) {
    return { ...usage, call: "reporter", args: { facts: messages[1] } };
  }
  return { ...usage, text: messages.at(-1) };
}
