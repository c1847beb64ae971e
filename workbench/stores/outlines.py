"""The facts of a Markdown document, each with the stretch of it within which a repeat would say the same."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from workbench.regexes import regex
from workbench.stores.facts import SEPARATOR, Fact, entities_in

_INTRODUCES = regex(r"[:：][*_]*$")
# Such a line gives the ones after it their sense: a question, a label, a field of a record, or a tag.
_LABEL = regex(r"[:：?？][*_]*$|^([*_]{1,2})[^*_]+\1( *\(.*\))?$|^[\w *`-]{1,30}[:：][*_]* |</?\w+>|^#")
_SENTENCE = regex(r"""(^\S++\s++\S(?s:.*)[.!]|[。！।])[*_)"”]*$""")
_STEP = regex(
    r"(?i)(then|next|now|run|rerun|restart|reboot|wait|check|verify|build|rebuild|test|commit|push|pull|click|save)\b"
    r"(?!.*\b(always|never|before|after|when|whenever|every|each|if)\b)"
)
_PROCEDURE = regex(r"(?i)\b(steps?|procedure|runbook|checklist|in (this )?order|how to|sequence)\b")


def outline_facts(tree: Any, lines: list[str], category: str) -> Iterator[Fact]:
    headings: list[tuple[str, str]] = []
    scope = "0"
    for node, context, is_anchor in _blocks(tree, lines):
        content = " ".join(filter(None, map(str.strip, node.children[0].content.split("\n"))))
        start, end = node.map
        if node.type == "heading":
            headings, scope = [*(one for one in headings if one[0] < node.tag), (node.tag, content)], str(start + 1)
            continue
        is_step = _STEP.match(content) or (headings and _PROCEDURE.search(headings[-1][1]))
        yield Fact(
            str(start + 1), content, category, None, SEPARATOR.join(entities_in(content)) or None, scope=scope,
            line=start + 1, heading=" › ".join(title for _, title in headings) or None, end_line=end, context=context,
            is_anchor=is_anchor or bool(_INTRODUCES.search(content)), may_be_a_step=bool(is_step),
        )  # fmt: skip


def _blocks(holder: Any, lines: list[str]) -> Iterator[tuple[Any, int, bool]]:
    """Each heading and paragraph, the line at which its context starts, and whether other lines hang on it."""
    context, margin = None, None
    for node, following in zip_longest(holder.children, holder.children[1:]):
        start = node.map[0] if node.map else 0
        is_item = node.type == "list_item" and len(node.children) == 1 and node.children[0].type == "paragraph"
        if not (is_item or node.type == "paragraph"):
            context = None
            yield from [(node, start, True)] if node.type == "heading" else _blocks(node, lines)
            continue
        paragraph = node.children[0] if is_item else node
        text, own_margin = paragraph.children[0].content, len(lines[start]) - len(lines[start].lstrip())
        is_label = _LABEL.search(text) or not (is_item or _SENTENCE.search(text))
        if context is None or is_label or own_margin != margin:
            context = start
        if is_item:
            shares_its_line = paragraph.map[0] != start or (not holder.parent.is_root and holder.parent.map[0] == start)
            is_anchor = shares_its_line or holder.type == "ordered_list"
        else:
            is_anchor = holder.type != "root" or bool(
                following and following.type not in ("paragraph", "heading", "hr")
            )
        yield paragraph, context, is_anchor
        margin = own_margin
