// Drives `@modelcontextprotocol/client`.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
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

const mode = process.argv[2] === "legacy" ? "legacy" : "auto";
const client = new Client(info, { capabilities, versionNegotiation: { mode } });
client.setRequestHandler("roots/list", listRoots);
client.setRequestHandler("sampling/createMessage", sample);
client.setRequestHandler("elicitation/create", elicit);
client.setNotificationHandler("notifications/tools/list_changed", heard);
client.setNotificationHandler("notifications/resources/list_changed", heard);
client.setNotificationHandler("notifications/prompts/list_changed", heard);

await client.connect(transportOf(StdioClientTransport, StreamableHTTPClientTransport));
say({ ok: client.getNegotiatedProtocolVersion() });

// Given no cursor, this client walks every page itself.
await serve((params, options) => client.callTool(params, options), {
  tools: async () => (await client.listTools()).tools,
  resources: async () => (await client.listResources()).resources,
  prompts: async () => (await client.listPrompts()).prompts,
  read: (params) => client.readResource(params),
  prompt: (params) => client.getPrompt(params),
  listen: async (filter) => void (await client.listen(filter)),
});
await client.close();
