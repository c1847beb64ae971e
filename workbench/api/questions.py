"""A typed function as a question that a client can ask. Its signature is the schema, and its docstring the help."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

import msgspec

from workbench.errors import UsageError, suggestion


@dataclass
class Question:
    """The function's first argument is not the client's. A name that ends in `_` is given without that."""

    function: Callable[..., Any]
    is_lenient: bool = False  # Whether it ignores arguments that it does not know.

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def schema(self) -> dict[str, Any]:
        """A JSON Schema of its arguments, with no references."""
        components = msgspec.json.schema_components([self._arguments])[1]
        own = components.pop(self._arguments.__name__)
        schema: dict[str, Any] = _inlined({name: own[name] for name in ("type", "properties", "required")}, components)
        return schema

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The function's own arguments. An empty one is unset."""
        known = self.schema["properties"]
        for name in () if self.is_lenient else given.keys() - known.keys():
            raise UsageError(f'There is no parameter "{name}". {suggestion(name, known, "There are")}')
        try:
            kept = {name: value for name, value in given.items() if value not in ("", None)}
            return msgspec.structs.asdict(msgspec.convert(kept, self._arguments, strict=False))
        except msgspec.ValidationError as error:
            raise UsageError(self._explained(str(error))) from None

    def _explained(self, error: str) -> str:
        said = error.replace("`$.", "`").removeprefix("Object ")
        place = re.fullmatch(r"Invalid enum value .* - at `(\w+)(\[\d+\])?`", said)
        own = self.schema["properties"][place[1]] if place else {}
        choices = ", ".join(map(str, own.get("items", own).get("enum", [])))
        return f"{said[:1].upper()}{said[1:]}." + f" Choose from: {choices}." * bool(choices)

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        types = get_type_hints(self.function, include_extras=True)
        fields: list[Any] = [
            (one.name, types[one.name], *[one.default] * (one.default is not one.empty))
            for one in list(inspect.signature(self.function).parameters.values())[1:]
        ]
        return msgspec.defstruct("Arguments", fields, kw_only=True, rename=lambda name: name.removesuffix("_"))


def _inlined(schema: Any, components: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(one, components) for one in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(components[schema["$ref"].rpartition("/")[2]], components)
    if schema.get("anyOf", [])[1:] == [{"type": "null"}]:  # Leaving it out says the same, and reads better.
        return _inlined(schema["anyOf"][0], components)
    return {name: _inlined(value, components) for name, value in schema.items()}
