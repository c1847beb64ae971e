"""The templates of panels. Everything that is put into one is escaped."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from workbench.formatting import printable, short_store


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"json": json.dumps, "short_store": short_store, "with_commands": with_commands}
    return environment


def render(template: str, **values: object) -> Markup:
    return Markup(templates().get_template(f"{template}.html.j2").render(**values))


def with_commands(text: object) -> Markup:
    """A sentence with the commands that it quotes set as code."""
    return Markup(re.sub(r"[`“](workbench [^`”]+)[`”]", r"<code>\1</code>", str(escape(text))))


def markdown_text(text: str) -> str:
    """Text that no Markdown reader takes for markup, a link, an image or a formula."""
    escaped = re.sub(r"([\\`*_\[\]|#~!]|\$(?!\d))", r"\\\1", printable(" ".join(text.split())))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> str:
    lines = [map(markdown_text, header), ("--:" if right else ":--" for right in numeric)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines + [map(markdown_text, row) for row in rows])
