"""What is said to a chat model and by it, in a form that no provider or library owns."""

from decimal import Decimal
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from workbench.config import AskSettings

Kind = Literal["question", "answer", "result", "summary", "notice", "erased"]


class Tool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


class Call(Struct):
    call_id: str
    tool: str
    arguments: str  # JSON, as the model wrote it.


class Message(Struct, omit_defaults=True):
    """A `notice` is ours, and the model never sees it."""

    kind: Kind
    text: str = ""
    calls: list[Call] = []
    call_id: str | None = None  # Of a result.
    is_error: bool = False
    is_cut: bool = False  # It reached the limit on its length.
    is_plan: bool = False  # Of a question: its calls wait to be approved.
    limits: AskSettings | None = None  # Of a question.
    cost_usd: Decimal | None = None
    counted_usd: Decimal = Decimal(0)  # Against the limit, also where the cost is unknown.
    native: str | None = None  # With the signed reasoning that some providers want back until the turn ends.
