// Serves `server-everything` over HTTP, and prints its URL. By itself it would listen on every
// interface, and could not say which port it was given.

import { Server } from "node:http";

const print = console.log;
console.log = () => {};

const listen = Server.prototype.listen;
/** @this {Server} */
Server.prototype.listen = function () {
  return listen.call(this, { host: "127.0.0.1", port: 0 }, () => {
    const { port } = /** @type {import("node:net").AddressInfo} */ (this.address());
    print(`http://127.0.0.1:${port}/mcp`);
  });
};

const transport = "@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js";
await import(transport);
