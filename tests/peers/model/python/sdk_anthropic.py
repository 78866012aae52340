"""Messages, through `anthropic`, with every response and event checked against its types."""

from anthropic import Anthropic
from anthropic.types import Message, MessageParam, ToolParam, ToolResultBlockParam
from sdk_driver import MODEL, RESULT, SCHEMA, SYSTEM, TOOL, Order, Reply, Sdk, serve

TOOLS: list[ToolParam] = [{"name": TOOL, "input_schema": SCHEMA}]


class Messages(Sdk):
    client = Anthropic(_strict_response_validation=True)

    def configure(self, order: Order) -> None:
        self.client.max_retries, self.client.timeout = order.retries, order.timeout

    def begin(self, prompt: str) -> None:
        self.history: list[MessageParam] = [{"role": "user", "content": prompt}]

    def send(self, stream: bool, reply: Reply) -> Message:
        if not stream:
            return self.client.messages.create(
                model=MODEL, max_tokens=99, system=SYSTEM, tools=TOOLS, messages=self.history
            )
        with self.client.messages.stream(
            model=MODEL, max_tokens=99, system=SYSTEM, tools=TOOLS, messages=self.history
        ) as events:
            reply.deltas.extend(events.text_stream)
            return events.get_final_message()

    def ask(self, stream: bool) -> Reply:
        reply = Reply()
        message = self.send(stream, reply)
        results: list[ToolResultBlockParam] = []
        for block in message.content:
            if block.type == "text":
                reply.text += block.text
            elif block.type == "thinking" and block.signature:
                reply.thinking += block.thinking
            elif block.type == "tool_use":
                reply.calls.append((block.name, block.input))
                results.append({"type": "tool_result", "tool_use_id": block.id, "content": RESULT})
        self.history.append({"role": "assistant", "content": message.content})
        self.history.append({"role": "user", "content": results})
        reply.stop = message.stop_reason
        reply.usage = message.usage.input_tokens, message.usage.output_tokens
        return reply

    def count(self) -> int:
        return self.client.messages.count_tokens(model=MODEL, messages=self.history).input_tokens

    def models(self) -> list[str | None]:
        return [self.client.models.retrieve(model.id).id for model in self.client.models.list()]


serve(Messages())
