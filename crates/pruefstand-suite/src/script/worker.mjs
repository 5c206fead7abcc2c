// Calls the functions of a suite's JavaScript files, one request a line.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

// What the user's code prints must not mix with the replies.
const reply = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
process.mainModule ??= { require: createRequire(`${process.cwd()}/`) };

const providers = new Map();
const log = () => {};
const logger = { debug: log, info: log, warn: console.error, error: console.error };
// Nothing is cached, so that each repeat is a run of its own.
const getCache = () => ({ get: async () => {}, set: async () => {}, del: async () => {}, wrap: async (_, make) => make() });

async function exported({ file, function: name }) {
  const module = await import(pathToFileURL(file).href);
  const usual = module.default?.default ?? module.default;
  const found = name ? (module[name] ?? module.default?.[name]) : usual;
  if (found === undefined) throw new Error(`it does not export ${name ?? "a default"}`);
  return found;
}

async function callProvider(request) {
  const key = JSON.stringify([request.file, request.function, request.provider]);
  if (!providers.has(key)) {
    providers.set(key, exported(request).then((found) => (found.prototype?.callApi ? new found(request.provider) : found)));
  }
  const provider = await providers.get(key);
  const [prompt, context] = request.arguments;
  const options = { abortSignal: new AbortController().signal };
  const callApi = provider.callApi?.bind(provider) ?? provider;
  const reply = await callApi(prompt, { ...context, logger, getCache, filters: {}, originalProvider: provider }, options);
  return typeof reply === "object" ? { ...reply, providerId: provider.id?.() } : reply;
}

async function run(request) {
  if (request.provider) return callProvider(request);
  // An assertion's context has the provider itself, whose id is a method.
  const { provider, providerResponse } = request.arguments?.[1] ?? {};
  if (providerResponse) provider.id = ((id) => () => id)(provider.id);
  if (request.source) return new Function(request.parameters, request.source)(...request.arguments);
  const found = await exported(request);
  const result = typeof found === "function" ? await found(...request.arguments) : found;
  // A hook may change its context in place.
  return result ?? (request.usual === "hook" ? request.arguments.find((argument) => typeof argument === "object") : null);
}

// A generated test may have a function as its assertion.
const inline = (key, value) => (key === "value" && typeof value === "function" ? `return (${value})(output, context)\n;` : value);

const requests = createInterface({ input: process.stdin });
requests.on("close", () => process.exit());
requests.on("line", (line) => {
  const request = JSON.parse(line);
  run(request)
    .then((result) => JSON.stringify({ id: request.id, result }, inline))
    .catch((error) => JSON.stringify({ id: request.id, error: String(error?.message ?? error) }))
    .then((answer) => reply(`\n${answer}\n`));
});
