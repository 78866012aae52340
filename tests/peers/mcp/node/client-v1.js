// Drives the client of `@modelcontextprotocol/sdk`, which knows only the handshake.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import {
  capabilities,
  elicit,
  heard,
  info,
  listRoots,
  sample,
  say,
  serve,
  transportOf,
} from "./driver.js";

const client = new Client(info, { capabilities });
client.setRequestHandler(types.ListRootsRequestSchema, listRoots);
client.setRequestHandler(types.CreateMessageRequestSchema, sample);
client.setRequestHandler(types.ElicitRequestSchema, elicit);
client.setNotificationHandler(types.ToolListChangedNotificationSchema, heard);
client.setNotificationHandler(types.ResourceListChangedNotificationSchema, heard);
client.setNotificationHandler(types.PromptListChangedNotificationSchema, heard);

// Only the transport is told which version was agreed.
let version = "";
/** @type {import("@modelcontextprotocol/sdk/shared/transport.js").Transport} */
const transport = transportOf(StdioClientTransport, StreamableHTTPClientTransport);
const tell = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (agreed) => {
  version = agreed;
  tell?.(agreed);
};
await client.connect(transport);
say({ ok: version });

/**
 * @template {string} Kind
 * @param {Kind} kind
 * @param {(params: { cursor?: string }) => Promise<Record<Kind, unknown[]> & { nextCursor?: string }>} list
 */
async function everyPage(kind, list) {
  const items = [];
  let cursor;
  do {
    const page = await list({ cursor });
    items.push(...page[kind]);
    cursor = page.nextCursor;
  } while (cursor !== undefined);
  return items;
}

await serve((params, options) => client.callTool(params, undefined, options), {
  tools: () => everyPage("tools", (params) => client.listTools(params)),
  resources: () => everyPage("resources", (params) => client.listResources(params)),
  prompts: () => everyPage("prompts", (params) => client.listPrompts(params)),
  read: (params) => client.readResource(params),
  prompt: (params) => client.getPrompt(params),
});
await client.close();
