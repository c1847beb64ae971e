"""The content blocks of Anthropic's messages and the tool calls of OpenAI's, which many agents log as they are."""

from typing import Any

import msgspec
from msgspec import Raw

from workbench.readers.shapes import Shape

CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use", "toolCall")
KNOWN_BLOCKS = {"text", "thinking", "redacted_thinking", "image", "image_url", "document", "tool_result", *CALL_BLOCKS}


class Block(Shape):
    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = Raw()
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None
    arguments: Raw = Raw()


class Function(Shape):
    name: str | None = None
    arguments: Any = None


class FunctionCall(Shape):
    id: str | None = None
    function: Function | None = None

    def block(self) -> Block:
        called = self.function or Function()
        return Block("tool_use", id=self.id, name=called.name, input=Raw(json_text(called.arguments) or ""))


def blocks_of(content: list[Block] | str | None) -> list[Block]:
    return [Block("text", content)] if isinstance(content, str) else content or []


def json_text(value: object) -> str | None:
    """A call's arguments as text, however they were decoded."""
    if isinstance(value, Raw):
        return str(value, "utf-8", "replace") or None
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def output_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(map(output_of, content))
    if isinstance(content, dict):
        if content.get("type") in ("image", "document"):
            return f"[{content['type']}]"
        return text if isinstance(text := content.get("text"), str) else msgspec.json.encode(content).decode()
    return "" if content is None else str(content)
