// Plays the exchanges from standard input against the command in the arguments, and prints what came back.
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";

const exchanges = await json(process.stdin);
const [command, ...args] = process.argv.slice(2);
const capabilities = { sampling: {}, elicitation: { form: {}, url: {} }, roots: { listChanged: true } };
const client = new Client({ name: "fidelity", version: "1" }, { capabilities });
let reply = exchanges.start.reply;
const heard = [];

async function hear({ method, params }) {
  heard.push({ method, params });
  return reply;
}

async function answer(request, cancelAfter) {
  const signal = cancelAfter && AbortSignal.timeout(cancelAfter * 1000);
  try {
    // This schema drops no field, unlike those of the single methods.
    return { result: await client.request(request, ResultSchema, { signal }) };
  } catch ({ code, message, data }) {
    return { error: { code, message, data } };
  }
}

async function play({ requests, cancel_after, until }) {
  const order = [];
  const answers = await Promise.all(
    requests.map((request) => answer(request, cancel_after).finally(() => order.push(request.params.name))),
  );
  const deadline = Date.now() + 10_000;
  while (until && !heard.some(({ method }) => method === until) && Date.now() < deadline) await sleep(20);
  return { answers, order, heard: heard.splice(0) };
}

client.fallbackRequestHandler = client.fallbackNotificationHandler = hear;
client.onerror = (error) => heard.push({ error: error.message });
// The SDK's own handler loses a progress notification that is read together with the result.
client.removeNotificationHandler("notifications/progress");
await client.connect(new StdioClientTransport({ command, args }));

const records = {
  greeting: { info: client.getServerVersion(), offers: client.getServerCapabilities(), text: client.getInstructions() },
};
for (const [name, exchange] of Object.entries(exchanges)) {
  reply = exchange.reply;
  records[name] = await play(exchange);
}
await client.close();
console.log(JSON.stringify(records));
