"""Gemini, through `google-genai`. Its chat keeps only the replies that it finds valid."""

from google.genai import Client, types
from sdk_driver import MODEL, RESULT, SCHEMA, SYSTEM, TOOL, Order, Reply, Sdk, serve

DECLARED = types.FunctionDeclaration(name=TOOL, parameters_json_schema=SCHEMA)


class Gemini(Sdk):
    client = Client()

    def configure(self, order: Order) -> None:
        retries = types.HttpRetryOptions(attempts=order.retries + 1, max_delay=0.01)
        self.config = types.GenerateContentConfig(
            system_instruction=SYSTEM,
            tools=[types.Tool(function_declarations=[DECLARED])],
            http_options=types.HttpOptions(
                timeout=int(order.timeout * 1000), retry_options=retries
            ),
        )

    def begin(self, prompt: str) -> None:
        self.chat = self.client.chats.create(model=MODEL)
        self.unsent: list[types.PartUnionDict] = [prompt]

    def ask(self, stream: bool) -> Reply:
        reply = Reply()
        unsent, self.unsent = self.unsent, []
        if stream:
            chunks = list(self.chat.send_message_stream(unsent, self.config))
        else:
            chunks = [self.chat.send_message(unsent, self.config)]
        for chunk in chunks:
            for part in chunk.parts or []:
                if call := part.function_call:
                    reply.calls.append((call.name or "", call.args))
                    result = types.FunctionResponse(name=call.name, response={"output": RESULT})
                    self.unsent.append(types.Part(function_response=result))
                elif part.thought:
                    reply.thinking += part.text or ""
                elif part.text:
                    reply.text += part.text
                    reply.deltas += [part.text] if stream else []
            for candidate in chunk.candidates or []:
                reply.stop = candidate.finish_reason
            if usage := chunk.usage_metadata:
                reply.usage = usage.prompt_token_count, usage.candidates_token_count
        return reply

    def count(self) -> int | None:
        return self.client.models.count_tokens(model=MODEL, contents="Some words").total_tokens

    def models(self) -> list[str | None]:
        names = (model.name or "" for model in self.client.models.list())
        return [self.client.models.get(model=name).display_name for name in names]


serve(Gemini())
