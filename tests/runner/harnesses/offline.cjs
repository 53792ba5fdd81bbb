// Preloaded into Node by the tests. Eve asks its gateway for a list of models, and promptfoo reports that
// its reporting is off, and neither has a switch. This keeps both on loopback.
const net = require("node:net");

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...words) {
  const [first, second] = Array.isArray(words[0]) ? words[0] : words;
  const host = typeof first === "object" ? first.host : second;
  if (typeof host !== "string" || ["localhost", "127.0.0.1", "::1"].includes(host)) {
    return connect.apply(this, words);
  }
  process.nextTick(() => this.destroy(new Error(`the tests do not connect to ${host}`)));
  return this;
};
