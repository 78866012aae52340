// A server on `@modelcontextprotocol/server` with one tool, for the checks and the benchmarks.
// Given `http`, it serves on loopback, and prints its URL.

import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import * as mcp from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

function echo() {
  const server = new mcp.McpServer({ name: "echo", version: "1" });
  server.registerTool("echo", {}, () => ({ content: [] }));
  return server;
}

function serveHttp() {
  const handler = mcp.createMcpHandler(echo);
  const server = createServer(async (incoming, outgoing) => {
    const request = new Request(`http://${incoming.headers.host}${incoming.url}`, {
      method: incoming.method,
      headers: /** @type {Record<string, string>} */ (incoming.headers),
      body: incoming.method === "POST" ? new Uint8Array(await buffer(incoming)) : undefined,
    });
    const refusal = mcp.originValidationResponse(request, mcp.localhostAllowedOrigins());
    const response = refusal ?? (await handler.fetch(request));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    for await (const bytes of response.body ?? []) outgoing.write(bytes);
    outgoing.end();
  });
  server.listen(0, "127.0.0.1", () => {
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    console.log(`http://127.0.0.1:${port}/mcp`);
  });
}

if (process.argv.includes("http")) serveHttp();
else serveStdio(echo);
