"""A fact, whichever store holds it."""

import json

from workbench.readers.shapes import Shape, Time
from workbench.regexes import regex

SEPARATOR = "\x1f"

_ENTITY = regex(
    r"""`([^`\n]{2,60})`|"([^"\n]{2,60})"|(?<![\w/.-])((?:[\w.-]++/)+[\w-]++(?:\.\w+)+|\w++(?:::\w+)+)"""
    r"|\b([A-Z][a-z]+(?: [A-Z][a-z]+)+)\b"
)
_VERB = regex(r"(Add|Always|Avoid|Create|Delete|Do|Fix|Keep|Never|Prefer|Remove|Run|The|Update|Use) ")


class Fact(Shape):
    fact_id: str
    content: str = ""
    category: str | None = None
    tags: str | None = None
    entities: str | None = None  # Their names, with `SEPARATOR` between.
    trust: float | None = None
    uses: int | None = None
    helpful: int | None = None
    unhelpful: int | None = None
    has_vector: bool | None = None
    created_at: Time = None
    updated_at: Time = None
    scope: str | None = None
    line: int | None = None
    heading: str | None = None
    metadata: str | None = None
    tags_json: str | None = None
    is_anchor: bool = False  # Other lines or facts hang on it, or on its place in a numbered list.
    # The rest are for Markdown.
    end_line: int | None = None
    context: int | None = None  # The run of list items or paragraphs that it stands in.
    may_be_a_step: bool = False  # A procedure may well do the same thing twice.

    @property
    def entity_names(self) -> list[str]:
        return self.entities.split(SEPARATOR) if self.entities else []

    @property
    def tag_names(self) -> list[str]:
        if self.tags and self.tags_json and isinstance(listed := json.loads(self.tags_json), list):
            return list(map(str, listed))
        return [tag.strip() for tag in (self.tags or "").split(",") if tag.strip()]


def entities_in(text: str) -> list[str]:
    """Code, quotations, paths and runs of capitalised words."""
    names = (
        _VERB.sub("", match[0], 1) if match[4] and _VERB.match(match[0]) else match[match.lastindex or 0]
        for match in _ENTITY.finditer(text)
    )
    return list({name.casefold(): name.strip() for name in names if name.strip()}.values())
