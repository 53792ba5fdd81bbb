import { defineTool } from "eve/tools";
import { z } from "zod";

export default defineTool({
  description: "Refund an order.",
  inputSchema: z.object({ order: z.string(), amount: z.number() }),
  execute: ({ order, amount }) => ({ order, refunded: amount }),
});
