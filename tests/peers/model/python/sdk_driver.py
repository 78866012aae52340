"""What the SDKs' drivers share: an order a line on stdin, and its outcome a line on stdout.

A client finds the server and its key in the environment.
"""

import json
import sys
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any

MODEL = "fake-model"
SYSTEM = "Be brief."
TOOL = "get_time"
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"zone": {"type": "string"}},
    "required": ["zone"],
}
RESULT = "noon"


@dataclass
class Order:
    do: str
    stream: bool = False
    retries: int = 0
    timeout: float = 40
    prompt: str = "What time is it?"


@dataclass
class Reply:
    text: str = ""
    thinking: str = ""
    calls: list[tuple[str, object]] = field(default_factory=list)
    stop: str | None = None
    usage: tuple[int | None, int | None] | None = None
    deltas: list[str] = field(default_factory=list)


class Sdk(ABC):
    @abstractmethod
    def configure(self, order: Order) -> None: ...

    @abstractmethod
    def begin(self, prompt: str) -> None:
        """Starts a new conversation."""

    @abstractmethod
    def ask(self, stream: bool) -> Reply:
        """Sends the conversation, then adds the SDK's own reply and a result for each call."""

    @abstractmethod
    def count(self) -> int | None: ...

    @abstractmethod
    def models(self) -> list[str | None]: ...


def carry_out(sdk: Sdk, order: Order) -> object:
    sdk.configure(order)
    if order.do != "go_on":
        sdk.begin(order.prompt)
    if order.do == "count":
        return sdk.count()
    if order.do == "models":
        return sdk.models()
    return asdict(sdk.ask(order.stream))


def describe(error: Exception) -> dict[str, object]:
    headers = getattr(getattr(error, "response", None), "headers", {})
    return {
        "error": type(error).__name__,
        "message": str(error),
        "retry_after": headers.get("retry-after"),
        "request_id": getattr(error, "request_id", None),
        "code": getattr(error, "code", None),
        "details": getattr(error, "details", None),
    }


def serve(sdk: Sdk) -> None:
    for line in sys.stdin:
        try:
            outcome = carry_out(sdk, Order(**json.loads(line)))
        except Exception as error:  # noqa: BLE001 - which one it is, is the outcome
            outcome = describe(error)
        print(json.dumps(outcome), flush=True)
