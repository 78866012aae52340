"""Drives the client of PyPI's `mcp`, as `tests/clients/driver.rs` describes."""

import asyncio
import json
import sys
from collections.abc import AsyncIterable
from contextlib import AsyncExitStack
from typing import Any

from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client import Transport
from mcp.client.session import IncomingMessage
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client
from pydantic import BaseModel, FileUrl

EVENT_METHODS = {
    "ToolsListChanged": "notifications/tools/list_changed",
    "ResourcesListChanged": "notifications/resources/list_changed",
    "PromptsListChanged": "notifications/prompts/list_changed",
}


def plain(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def say(**line: object) -> None:
    print(json.dumps(line, default=plain), flush=True)


async def list_roots(context: object) -> types.ListRootsResult:
    return types.ListRootsResult(roots=[types.Root(uri=FileUrl("file:///project"))])


async def sample(
    context: object, params: types.CreateMessageRequestParams
) -> types.CreateMessageResult:
    content = types.TextContent(text=f"{params.max_tokens} tokens")
    return types.CreateMessageResult(role="assistant", model="m", content=content)


async def elicit(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"asked": params.message})


async def on_progress(progress: float, total: float | None, message: str | None) -> None:
    say(progress=[progress, total])


def over_http(url: str, token: str) -> Transport:
    http_client = create_mcp_http_client(headers={"Authorization": f"Bearer {token}"})
    return streamable_http_client(url, http_client=http_client)


class Driver:
    def __init__(self, opening: str, server: str, token: str = "") -> None:
        self.client = Client(
            over_http(server, token) if token else StdioServerParameters(command=server),
            mode=opening,
            list_roots_callback=list_roots,
            sampling_callback=sample,
            elicitation_callback=elicit,
            message_handler=self.on_message,
        )
        self.resources = AsyncExitStack()
        self.started: asyncio.Task[object] | None = None
        self.listener: asyncio.Task[None] | None = None

    async def on_message(self, message: IncomingMessage) -> None:
        # What a subscription delivers comes here too.
        if self.listener or isinstance(message, Exception):
            return
        if message.method in EVENT_METHODS.values():
            say(heard=message.method)

    async def report(self, events: AsyncIterable[object]) -> None:
        async for event in events:
            say(heard=EVENT_METHODS[type(event).__name__])

    async def every_page(self, kind: str) -> list[object]:
        items: list[object] = []
        cursor = None
        while True:
            page = await getattr(self.client, f"list_{kind}")(cursor=cursor)
            items += getattr(page, kind)
            if (cursor := page.next_cursor) is None:
                return items

    async def run(self, step: str, params: dict[str, Any]) -> object:
        match step:
            case "tools" | "resources" | "prompts":
                return await self.every_page(step)
            case "call":
                return await self.client.call_tool(**params, progress_callback=on_progress)
            case "read":
                return await self.client.read_resource(**params)
            case "prompt":
                return await self.client.get_prompt(**params)
            case "start":
                self.started = asyncio.create_task(self.run("call", params))
            case "cancel" if self.started:
                self.started.cancel()
                await asyncio.wait([self.started])
            case "listen":
                listening = self.client.listen(
                    tools_list_changed=params.get("toolsListChanged", False),
                    resources_list_changed=params.get("resourcesListChanged", False),
                    prompts_list_changed=params.get("promptsListChanged", False),
                )
                events = await self.resources.enter_async_context(listening)
                self.listener = asyncio.create_task(self.report(events))
            case _:
                raise ValueError(f"no such step: {step}")
        return None

    async def serve(self) -> None:
        async with self.client, self.resources:
            say(ok=self.client.protocol_version)
            while line := await asyncio.to_thread(sys.stdin.readline):
                try:
                    say(ok=await self.run(*json.loads(line)))
                except MCPError as error:
                    say(error=error.error)


if __name__ == "__main__":
    asyncio.run(Driver(*sys.argv[1:]).serve())
