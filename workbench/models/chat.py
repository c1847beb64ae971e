"""One streamed request to a chat model, within a limit in dollars."""

import os
from collections.abc import Callable, Sequence
from decimal import Decimal
from threading import Event
from typing import Any

from workbench.errors import WorkbenchError
from workbench.models import ollama
from workbench.models.billing import Billing, Usage
from workbench.models.messages import Call, Message, Tool
from workbench.models.providers import Provider, ProviderError
from workbench.models.waiting import waited_for

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

from pydantic_ai import direct
from pydantic_ai import messages as parts
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

MAX_OUTPUT_TOKENS = 8000

_MIN_OUTPUT_TOKENS = 500
_BYTES_A_TOKEN = 2.5  # Ids and JSON take more tokens than prose.
_UNPRICED_RATES = Decimal(15), Decimal(75)  # For the limit alone, a remote model with no price counts as a dear one.


class LimitReached(WorkbenchError):
    """The next request could cost more than is left."""


class Chat:
    def __init__(self, provider: Provider, model: str, billing: Billing) -> None:
        self.provider, self.model, self._billing = provider, model, billing

    def reply(
        self, session: str, instructions: str, messages: Sequence[Message], *, left_usd: Decimal,
        tools: Sequence[Tool] = (), on_text: Callable[[str], None] = lambda _: None, stop: Event | None = None,
    ) -> Message:  # fmt: skip
        """Its usage is logged under `session`, even if it breaks off."""
        size = len(repr((instructions, tools, [(one.text, one.calls) for one in messages])).encode())
        guess = Usage(cache_write_tokens=int(size / _BYTES_A_TOKEN))
        room = self._affordable_tokens(guess, left_usd)
        history = _history(instructions, messages)
        definitions = [ToolDefinition(name=name, description=about, parameters_json_schema=schema, strict=False)
                       for name, about, schema in tools]  # fmt: skip
        responses: list[parts.ModelResponse] = []

        async def stream() -> None:
            model, settings = self._model(room)
            wanted = ModelRequestParameters(function_tools=definitions)
            async with direct.model_request_stream(
                model, history, model_settings=settings, model_request_parameters=wanted, instrument=False
            ) as events:
                try:
                    async for event in events:
                        match event:
                            case (
                                parts.PartStartEvent(part=parts.TextPart(content=text))
                                | parts.PartDeltaEvent(delta=parts.TextPartDelta(content_delta=text))
                            ):
                                on_text(text)
                finally:
                    responses.append(events.get())

        try:
            with self.provider.explaining():
                waited_for(stream, stop)
        finally:
            for response in responses:
                region, is_cut = self.provider.region_for(self.model), response.state != "complete"
                self._billing.log(session, self.model, region, _usage_of(response), is_cut=is_cut)
        answer = self._answer(responses[0], guess._replace(output_tokens=room))
        if self.provider.is_ollama:
            ollama.require_room(self.provider, self.model, int(size / ollama.BYTES_A_TOKEN))
        return answer

    def _answer(self, response: parts.ModelResponse, worst: Usage) -> Message:
        if response.state != "complete":
            raise ProviderError(f"{self.provider.name} broke off before the end of its answer.")
        is_cut = response.finish_reason == "length"
        calls = [Call(one.tool_call_id, one.tool_name, one.args_as_json_str()) for one in response.tool_calls]
        if not (response.text or (calls and not is_cut)):
            raise ProviderError(f"{self.model} gave no answer. It ended with: {response.finish_reason or 'nothing'}.")
        usage = _usage_of(response)
        (cost,) = self._billing.costs([(self.model, usage)], self.provider.region_for) if any(usage) else [None]
        return Message(
            "answer", response.text or "", [] if is_cut else calls, is_cut=is_cut, cost_usd=cost,
            counted_usd=self._counted([usage if any(usage) else worst])[0],
            native=None if is_cut or not calls else parts.ModelMessagesTypeAdapter.dump_json([response]).decode(),
        )  # fmt: skip

    def _affordable_tokens(self, prompt: Usage, left_usd: Decimal) -> int:
        least, most = self._counted([prompt, prompt._replace(output_tokens=MAX_OUTPUT_TOKENS)])
        if most <= left_usd or not most:
            return MAX_OUTPUT_TOKENS
        if (
            most == least
            or (tokens := int(MAX_OUTPUT_TOKENS * (left_usd - least) / (most - least))) < _MIN_OUTPUT_TOKENS
        ):
            raise LimitReached(f"The next request could cost more than the ${max(left_usd, 0):.4f} that is left.")
        return tokens

    def _counted(self, usages: list[Usage]) -> list[Decimal]:
        """At a hosted model's price wherever it has that name, as the server may be a gateway."""
        read, written = (Decimal(0), Decimal(0)) if self.provider.is_local else _UNPRICED_RATES
        return [
            (read * (sum(one) - one.output_tokens) + written * one.output_tokens) / 10**6 if cost is None else cost
            for one, cost in zip(usages, self._billing.costs([(self.model, one) for one in usages]), strict=True)
        ]

    def _model(self, max_tokens: int) -> tuple[Model, ModelSettings]:
        client, settings = self.provider.client(), ModelSettings(max_tokens=max_tokens)
        if self.provider.settings.kind == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
            from pydantic_ai.providers.anthropic import AnthropicProvider

            cached = AnthropicModelSettings(max_tokens=max_tokens, anthropic_cache_messages=True)
            return AnthropicModel(self.model, provider=AnthropicProvider(anthropic_client=client)), cached
        if self.provider.settings.kind == "gemini":
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            return GoogleModel(self.model, provider=GoogleProvider(client=client)), settings
        if self.provider.api == "openrouter":  # Gemini's models want the signatures of their thoughts back.
            from pydantic_ai.models.openrouter import OpenRouterModel
            from pydantic_ai.providers.openrouter import OpenRouterProvider

            whole: Any = {"openai_chat_streaming_requires_finish_reason": True}
            router = OpenRouterProvider(openai_client=client)
            return OpenRouterModel(self.model, provider=router, profile=whole), settings
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
        from pydantic_ai.providers.openai import OpenAIProvider

        if self.provider.api == "responses":  # From GPT-5.6 on, only this takes tools.
            unkept = OpenAIResponsesModelSettings(max_tokens=max_tokens, openai_store=False)
            return OpenAIResponsesModel(self.model, provider=OpenAIProvider(openai_client=client)), unkept
        profile: Any = {
            "openai_chat_streaming_requires_finish_reason": True,
            "openai_chat_supports_max_completion_tokens": False,  # Ollama knows only the older name.
        }
        return OpenAIChatModel(self.model, provider=OpenAIProvider(openai_client=client), profile=profile), settings


def _usage_of(response: parts.ModelResponse) -> Usage:
    """The library's input includes what was cached."""
    used = response.usage
    fresh = max(used.input_tokens - used.cache_read_tokens - used.cache_write_tokens, 0)
    return Usage(fresh, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)


def _history(instructions: str, messages: Sequence[Message]) -> list[parts.ModelMessage]:
    """Providers refuse a call that has no result."""
    history: list[parts.ModelMessage] = [parts.ModelRequest([parts.SystemPromptPart(instructions)])]

    def add(*asked: parts.ModelRequestPart) -> None:
        if isinstance(last := history[-1], parts.ModelRequest):
            last.parts = [*last.parts, *asked]
        elif asked:
            history.append(parts.ModelRequest(list(asked)))

    for place, message in enumerate(messages):
        if message.kind in ("question", "summary"):
            add(parts.UserPromptPart(f"{'Our conversation so far: ' * (message.kind == 'summary')}{message.text}"))
        elif message.kind == "answer":
            history.append(_response_of(message))
            following = messages[place + 1 : place + 1 + len(message.calls)]
            results = {one.call_id: one.text for one in following if one.kind == "result"}
            for call in message.calls:
                add(parts.ToolReturnPart(call.tool, results.get(call.call_id, "This was not run."), call.call_id))
    return history


def _response_of(message: Message) -> parts.ModelMessage:
    if message.native:
        return parts.ModelMessagesTypeAdapter.validate_json(message.native)[0]
    calls = (parts.ToolCallPart(one.tool, one.arguments, one.call_id) for one in message.calls)
    return parts.ModelResponse([*[parts.TextPart(message.text)] * bool(message.text), *calls])
