import { chat } from "./model.js";

export default class Judge {
  id = () => "judge";

  async callApi() {
    return { output: chat(JSON.stringify({ pass: true, score: 0.9, reason: "Polite." }), 5000) };
  }
}
