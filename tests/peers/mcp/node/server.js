// A server on `@modelcontextprotocol/server` with one tool, for the checks and the benchmarks.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

serveStdio(() => {
  const server = new McpServer({ name: "echo", version: "1" });
  server.registerTool("echo", {}, () => ({ content: [] }));
  return server;
});
