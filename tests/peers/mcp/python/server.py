"""A server on PyPI's `mcp` with one tool, for the checks and the benchmarks.

Given `http`, it serves on loopback, and prints its URL.
"""

import socket
import sys

import uvicorn
from mcp.server import MCPServer

server = MCPServer("echo")


@server.tool()
def echo(text: str) -> str:
    return text


def serve_http() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(server.streamable_http_app(), log_level="warning")
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    if "http" in sys.argv:
        serve_http()
    else:
        server.run()
