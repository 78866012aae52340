"""Responses or Chat Completions, through `openai`, with every response and event checked."""

import json
import sys
from typing import Any

from openai import OpenAI
from openai.types.chat import ChatCompletion, ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam, Response
from sdk_driver import MODEL, RESULT, SCHEMA, SYSTEM, TOOL, Order, Reply, Sdk, serve


class Shared(Sdk):
    client = OpenAI(_strict_response_validation=True)

    def configure(self, order: Order) -> None:
        self.client.max_retries, self.client.timeout = order.retries, order.timeout

    def begin(self, prompt: str) -> None:
        self.history: list[Any] = [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": prompt},
        ]

    def count(self) -> int:
        counted = self.client.responses.input_tokens.count(model=MODEL, input=self.history)
        return counted.input_tokens

    def models(self) -> list[str | None]:
        return [self.client.models.retrieve(model.id).id for model in self.client.models.list()]


class Responses(Shared):
    def send(self, stream: bool, reply: Reply) -> Response:
        tool = FunctionToolParam(type="function", name=TOOL, parameters=SCHEMA, strict=True)
        if not stream:
            return self.client.responses.create(model=MODEL, tools=[tool], input=self.history)
        with self.client.responses.stream(model=MODEL, tools=[tool], input=self.history) as events:
            for number, event in enumerate(events):
                assert event.sequence_number == number
                if event.type == "response.output_text.delta":
                    reply.deltas.append(event.delta)
                elif event.type == "response.incomplete":
                    return event.response
            return events.get_final_response()

    def ask(self, stream: bool) -> Reply:
        reply = Reply()
        response = self.send(stream, reply)
        self.history += response.output
        for item in response.output:
            if item.type == "reasoning":
                reply.thinking += "".join(part.text for part in item.summary)
            elif item.type == "function_call":
                reply.calls.append((item.name, json.loads(item.arguments)))
                result = {"type": "function_call_output", "call_id": item.call_id, "output": RESULT}
                self.history.append(result)
            elif item.type == "custom_tool_call":
                reply.calls.append((item.name, item.input))
        reply.text = response.output_text
        details = response.incomplete_details
        reply.stop = details.reason if details else response.status
        if response.usage:
            reply.usage = response.usage.input_tokens, response.usage.output_tokens
        return reply


class Chat(Shared):
    def send(self, stream: bool, reply: Reply) -> ChatCompletion:
        tool = ChatCompletionFunctionToolParam(
            type="function", function={"name": TOOL, "parameters": SCHEMA, "strict": True}
        )
        completions = self.client.chat.completions
        if not stream:
            return completions.create(model=MODEL, tools=[tool], messages=self.history)
        with completions.stream(
            model=MODEL, tools=[tool], messages=self.history, stream_options={"include_usage": True}
        ) as events:
            deltas = (event.delta for event in events if event.type == "content.delta")
            reply.deltas.extend(filter(None, deltas))
            return events.get_final_completion()

    def ask(self, stream: bool) -> Reply:
        reply = Reply()
        completion = self.send(stream, reply)
        message = completion.choices[0].message
        self.history.append(message)
        for call in message.tool_calls or []:
            if call.type == "function":
                reply.calls.append((call.function.name, json.loads(call.function.arguments)))
            else:
                reply.calls.append((call.custom.name, call.custom.input))
            self.history.append({"role": "tool", "tool_call_id": call.id, "content": RESULT})
        reply.text = message.content or ""
        reply.thinking = getattr(message, "reasoning_content", "")
        reply.stop = completion.choices[0].finish_reason
        if completion.usage:
            reply.usage = completion.usage.prompt_tokens, completion.usage.completion_tokens
        return reply


serve(Chat() if sys.argv[1] == "Chat" else Responses())
