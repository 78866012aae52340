// Says of each case on stdin why an npm client rejects it. `tests/strictness` describes the cases.

import { createInterface } from "node:readline";
import { setImmediate as settle } from "node:timers/promises";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { deserializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

/** @typedef {{ version: string, steps: [string, any][], script: Record<string, string[]> }} Case */

const isOld = process.argv[2] === "v1";
const info = { name: "judge", version: "1" };
const capabilities = { roots: {}, sampling: { tools: {} }, elicitation: { form: {}, url: {} } };
const sample = { role: "assistant", model: "m", content: { type: "text", text: "a" } };
/** @type {[string, unknown, object][]} */
const requests = [
  ["roots/list", types.ListRootsRequestSchema, { roots: [] }],
  ["sampling/createMessage", types.CreateMessageRequestSchema, sample],
  ["elicitation/create", types.ElicitRequestSchema, { action: "decline" }],
];
/** @type {[string, unknown][]} */
const notifications = [
  ["notifications/message", types.LoggingMessageNotificationSchema],
  ["notifications/resources/updated", types.ResourceUpdatedNotificationSchema],
  ["notifications/tools/list_changed", types.ToolListChangedNotificationSchema],
  ["notifications/elicitation/complete", types.ElicitationCompleteNotificationSchema],
];
const progress = { onprogress() {} };
/** @type {Record<string, (client: any, params: any) => Promise<unknown>>} */
const steps = {
  ping: (client) => client.ping(),
  "tools/list": (client) => client.listTools(),
  "tools/call": (client, params) =>
    isOld ? client.callTool(params, undefined, progress) : client.callTool(params, progress),
  "resources/list": (client) => client.listResources(),
  "resources/templates/list": (client) => client.listResourceTemplates(),
  "resources/read": (client, params) => client.readResource(params),
  "resources/subscribe": (client, params) => client.subscribeResource(params),
  "prompts/list": (client) => client.listPrompts(),
  "prompts/get": (client, params) => client.getPrompt(params),
  "completion/complete": (client, params) => client.complete(params),
};

/**
 * A transport whose server plays `script`. Its lines go through the parser of the one for stdio.
 * @param {Case["script"]} script
 * @param {(why: unknown) => void} reject
 */
function replaying(script, reject) {
  /** @param {any} request */
  async function answer({ id, method, params = {} }) {
    const isAgain = "inputResponses" in params || "requestState" in params;
    const error = { code: -32601, message: "it is not in the script" };
    const unknown = [JSON.stringify({ jsonrpc: "2.0", id, error })];
    for (const line of script[isAgain ? "again" : method] ?? unknown) {
      const filled = line
        .replaceAll('"$id"', JSON.stringify(id))
        .replaceAll('"$token"', JSON.stringify(params._meta?.progressToken ?? null));
      await settle();
      transport.onmessage?.((isOld ? deserializeMessage : v2.deserializeMessage)(filled));
    }
  }
  /** @type {any} */
  const transport = {
    start: async () => {},
    close: async () => transport.onclose?.(),
    /** @param {any} message */
    async send(message) {
      if (message.error) reject(message.error.message);
      else if (message.method && "id" in message) answer(message).catch(reject);
    },
  };
  return transport;
}

/**
 * @param {Case} it
 * @returns {Promise<unknown>} The client's first complaint, or null.
 */
async function judge({ version, steps: toTake, script }) {
  const mode = version >= "2026" ? "auto" : "legacy";
  /** @type {any} */
  const client = isOld
    ? new Client(info, { capabilities })
    : new v2.Client(info, { capabilities, versionNegotiation: { mode } });
  for (const [method, schema, result] of requests) {
    client.setRequestHandler(isOld ? schema : method, () => result);
  }
  for (const [method, schema] of notifications) {
    client.setNotificationHandler(isOld ? schema : method, () => {});
  }
  /** @param {(why: unknown) => void} reject */
  async function use(reject) {
    client.onerror = reject;
    await client.connect(replaying(script, reject));
    for (const [method, params] of toTake) await steps[method](client, params);
    await settle();
    return null;
  }
  const verdict = await new Promise((end) => use(end).then(end, end));
  await client.close();
  return verdict;
}

// Ajv remarks on each format that it does not know.
console.warn = () => {};
for await (const line of createInterface({ input: process.stdin })) {
  const verdict = await judge(JSON.parse(line));
  console.log(JSON.stringify(verdict === null ? null : String(verdict).slice(0, 400)));
}
// A client that was closed while it connected leaves the timer of its request behind.
process.stdout.write("", () => process.exit());
