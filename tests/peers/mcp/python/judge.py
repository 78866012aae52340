"""Says of each case on stdin why PyPI's client rejects it. See `tests/strictness` for the cases."""

import asyncio
import json
import logging
import sys
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import Client, types
from mcp.shared.message import SessionMessage

Json = dict[str, Any]
Incoming = SessionMessage | Exception
Streams = tuple[MemoryObjectReceiveStream[Incoming], MemoryObjectSendStream[SessionMessage]]


async def ignore(*_: object, **__: object) -> None:
    pass


async def list_roots(context: object) -> types.ListRootsResult:
    return types.ListRootsResult(roots=[])


async def sample(context: object, params: object) -> types.CreateMessageResult:
    content = types.TextContent(text="a")
    return types.CreateMessageResult(role="assistant", model="m", content=content)


async def elicit(context: object, params: object) -> types.ElicitResult:
    return types.ElicitResult(action="decline")


STEPS: dict[str, Callable[[Client, Json], Awaitable[object]]] = {
    "ping": lambda client, _: client.send_ping(),
    "tools/list": lambda client, _: client.list_tools(),
    "tools/call": lambda client, it: client.call_tool(**it, progress_callback=ignore),
    "resources/list": lambda client, _: client.list_resources(),
    "resources/templates/list": lambda client, _: client.list_resource_templates(),
    "resources/read": lambda client, it: client.read_resource(**it),
    "resources/subscribe": lambda client, it: client.subscribe_resource(**it),
    "prompts/list": lambda client, _: client.list_prompts(),
    "prompts/get": lambda client, it: client.get_prompt(**it),
    "completion/complete": lambda client, it: client.complete(
        types.PromptReference(**it["ref"]), it["argument"]
    ),
}


class Complaints(logging.Handler):
    """The client only logs that it has dropped a notification."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.texts.append(record.getMessage())


def answer(script: Json, request: Json) -> list[str]:
    params = request.get("params") or {}
    is_again = "inputResponses" in params or "requestState" in params
    error = {"code": -32601, "message": "it is not in the script"}
    unknown = [json.dumps({"jsonrpc": "2.0", "id": "$id", "error": error})]
    token = json.dumps(params.get("_meta", {}).get("progressToken"))
    return [
        line.replace('"$id"', json.dumps(request["id"])).replace('"$token"', token)
        for line in script.get("again" if is_again else request["method"], unknown)
    ]


@asynccontextmanager
async def replaying(script: Json, complaints: list[str]) -> AsyncIterator[Streams]:
    """A transport whose server plays `script`. Lines are parsed as the one for stdio does it."""
    to_client, from_server = anyio.create_memory_object_stream[Incoming](100)
    to_server, from_client = anyio.create_memory_object_stream[SessionMessage](100)

    async def serve() -> None:
        async for sent in from_client:
            message = sent.message.model_dump(mode="json", by_alias=True, exclude_none=True)
            if "error" in message:
                complaints.append(message["error"]["message"])
            elif "method" in message and "id" in message:
                for line in answer(script, message):
                    parsed = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                    to_client.send_nowait(SessionMessage(parsed))

    async with anyio.create_task_group() as group:
        group.start_soon(serve)
        yield from_server, to_server
        group.cancel_scope.cancel()


async def judge(case: Json, complaints: list[str]) -> None:
    client = Client(
        replaying(case["script"], complaints),
        mode="auto" if case["version"] >= "2026" else "legacy",
        list_roots_callback=list_roots,
        sampling_callback=sample,
        sampling_capabilities=types.SamplingCapability(tools=types.SamplingToolsCapability()),
        elicitation_callback=elicit,
    )
    try:
        async with client:
            for method, params in case["steps"]:
                await STEPS[method](client, params)
            # What came before a reply is handled in tasks of its own, none of which waits for I/O.
            for _ in range(20):
                await asyncio.sleep(0)
    except Exception as error:  # noqa: BLE001, since whatever it raises is a rejection
        complaints.append(repr(error))


async def main() -> None:
    warnings.simplefilter("ignore")
    complaints = Complaints()
    logging.getLogger().addHandler(complaints)
    for line in sys.stdin:
        complaints.texts.clear()
        await judge(json.loads(line), complaints.texts)
        print(json.dumps(complaints.texts[0][:400] if complaints.texts else None))


if __name__ == "__main__":
    asyncio.run(main())
