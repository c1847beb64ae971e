"""A transcript's Markdown, code and edits as HTML. Its own HTML stays text, and no image of its is loaded."""

import re
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from workbench.formatting import printable_lines
from workbench.readers.edits import PATCH_START

_MAX_HIGHLIGHTED = 10_000
_MAX_DIFFED_LINES = 2000
_LANGUAGES = frozenset({
    "bash", "c", "cpp", "csharp", "css", "diff", "docker", "elixir", "go", "html", "ini", "java", "javascript", "json",
    "jsx", "kotlin", "lua", "make", "php", "python", "ruby", "rust", "scala", "sql", "swift", "terraform", "toml",
    "tsx", "typescript", "xml", "yaml",
})  # fmt: skip
_ALIASES = {
    "sh": "bash", "shell": "bash", "zsh": "bash", "py": "python", "js": "javascript", "ts": "typescript", "rs": "rust",
    "rb": "ruby", "yml": "yaml", "kt": "kotlin", "cs": "csharp", "c++": "cpp", "dockerfile": "docker",
}  # fmt: skip
_BEFORE_AND_AFTER = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_str", "new_str"),
)
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="hl-")


@lru_cache(2**10)
def markdown(text: str) -> Markup:
    return Markup(_parser().render(printable_lines(text)))


def answer(text: str, sessions: Mapping[str, tuple[str, str]]) -> Markup:
    """A model's text, in which only these sessions' ids are links, each with its title and address.

    A link of the model's own could carry what it has read to whoever planted an instruction.
    """
    html = _parser(has_links=False).render(printable_lines(text))
    links = {
        str(escape(session_id)): Markup('<a href="{1}" title="{2}">{0}</a>').format(*link, session_id)
        for session_id, link in sessions.items()
    }
    # In what the parser writes, only text follows a `>` with no `<` between.
    ids = "|".join(map(re.escape, sorted(links, key=len, reverse=True)))
    return Markup(re.sub(rf"(?:{ids})(?![^<>]*>)", lambda found: links[found[0]], html) if links else html)


@lru_cache(2**10)
def code(text: str, language: str = "") -> Markup:
    text, language = printable_lines(text), _ALIASES.get(language.lower(), language.lower())
    if language not in _LANGUAGES or len(text) > _MAX_HIGHLIGHTED:
        return escape(text)
    return Markup(highlight(text, _lexer(language), _FORMATTER))


def diff_of(arguments: dict[str, Any] | None, raw: str) -> list[str]:
    """The lines of a diff for a call that changes a file, whichever way its agent writes that. Empty for any other."""
    values = [raw] if arguments is None else [one for value in arguments.values() for one in _listed(value)]
    if patch := next((one for one in values if isinstance(one, str) and one.lstrip().startswith(PATCH_START)), None):
        return patch.strip().split("\n")[1:-1]
    edits = [edit for edit in [arguments, *values] if isinstance(edit, dict)]
    if lines := [line for edit in edits for line in _replacement(edit)]:
        return lines
    written = (arguments or {}).get("content") or (arguments or {}).get("file_text")
    return [f"+{line}" for line in written.splitlines()] if isinstance(written, str) else []


def _replacement(edit: dict[str, Any]) -> Iterator[str]:
    for names in _BEFORE_AND_AFTER:
        if all(isinstance(edit.get(name), str) for name in names):
            before, after = (edit[name].splitlines() for name in names)
            if len(before) + len(after) > _MAX_DIFFED_LINES:
                yield from (*(f"-{line}" for line in before), *(f"+{line}" for line in after))
            else:  # The numbers of its hunks would not be the file's.
                yield from (re.sub(r"^@@.*", "@@", line) for line in list(unified_diff(before, after, lineterm=""))[2:])


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


@cache
def _lexer(language: str) -> Any:
    return get_lexer_by_name(language, stripnl=False, ensurenl=False)


@cache
def _parser(*, has_links: bool = True) -> MarkdownIt:
    options = {"html": False, "breaks": True, "highlight": lambda text, language, _: str(code(text, language))}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("image")
    parser.disable([] if has_links else ["link", "autolink", "reference"])
    parser.validateLink = lambda url: url.lower().startswith(("https://", "http://"))  # type: ignore[method-assign]

    def open_link(renderer: Any, tokens: Any, index: int, options: Any, environment: Any) -> str:
        tokens[index].attrs |= {
            "rel": "noopener noreferrer nofollow",
            "target": "_blank",
            "title": tokens[index].attrs["href"],
        }
        return str(renderer.renderToken(tokens, index, options, environment))

    parser.add_render_rule("link_open", open_link)
    return parser
