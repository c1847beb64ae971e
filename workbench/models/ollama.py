"""Ollama drops what does not fit its context, and says nothing. Through OpenAI's API, nobody can ask it for more."""

from workbench.models.providers import Provider, ProviderError
from workbench.models.waiting import waited_for

BYTES_A_TOKEN = 3.5  # Its own count is of what it kept.


def require_room(provider: Provider, model: str, tokens: int) -> None:
    """Call it just after an answer, as only a loaded model has a context. Old versions and cloud models tell none."""
    from openai import NotFoundError

    async def contexts() -> list[int]:
        address = f"{provider.settings.url.removesuffix('/v1')}/api/ps"
        try:
            loaded = (await provider.client().get(address, cast_to=object))["models"] or []
        except NotFoundError:
            return []
        names = model.lower(), f"{model.lower()}:latest"
        return [one["context_length"] for one in loaded if one["name"].lower() in names and one.get("context_length")]

    with provider.explaining():
        context = min(waited_for(contexts), default=tokens)
    if context < tokens:
        raise ProviderError(
            f"{provider.name} gave {model} {context:,} tokens of context for about {tokens:,}, so the answer is "
            "from a part of the conversation, and is not kept. Start Ollama with OLLAMA_CONTEXT_LENGTH=64000."
        )
