"""A server on PyPI's `mcp` with one tool, for the checks and the benchmarks."""

from mcp.server import MCPServer

server = MCPServer("echo")


@server.tool()
def echo(text: str) -> str:
    return text


if __name__ == "__main__":
    server.run()
