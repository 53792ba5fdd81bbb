import { chat, tool } from "./model.js";

const AMOUNT = 49.99;

export default class Shop {
  id = () => "shop";

  async callApi(prompt) {
    if (!prompt.includes("Refund")) return { output: chat("Hello!") };
    chat("I will refund it.");
    tool("issue_refund", { order: "A-100", amount: AMOUNT });
    return { output: chat(`Refunded ${AMOUNT}.`) };
  }
}
