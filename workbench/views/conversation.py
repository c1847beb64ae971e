"""Messages as HTML and as Markdown, for the reader and for exports."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from textwrap import indent
from typing import NamedTuple

from markupsafe import Markup

from workbench.config import Currency
from workbench.formatting import duration, money, printable_lines
from workbench.sessions.describing import SPEAKERS, arguments_of, call_line, details_of, message_line, subject_of
from workbench.sessions.transcript import Call, Image, Message, Transcript
from workbench.views import markup
from workbench.views.rendering import markdown_text, render

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # Not SVG, which can load more.
_CUT_CHARACTERS = 6000
_NESTED_MESSAGES = 30


class Piece(NamedTuple):
    html: Markup
    is_cut: bool = False


@dataclass(frozen=True)
class Conversation:
    """How to show the messages of a transcript. With `is_whole`, nothing is cut and all subagents are nested."""

    transcript: Transcript
    currency: Currency
    is_whole: bool = False
    target: str = ""  # The message that is unfolded and uncut.
    nested: Iterable[str] = ()
    # Each message's act, and whether it is pinned.
    pin_keys: Mapping[str, tuple[str, bool]] = field(default_factory=dict)
    link: Callable[[str, str], str] | None = None

    def html(self, messages: Iterable[Message], *, is_live: bool) -> Markup:
        helpers = {"speakers": SPEAKERS, "details_of": details_of, "subject_of": subject_of, "duration": duration}
        return render("conversation", view=self, messages=messages, is_live=is_live, **helpers)

    def markdown(self, messages: Iterable[Message]) -> Iterator[str]:
        for message in messages:
            yield f"### {markdown_text(message_line(message, self.currency))}"
            if message.thinking and self.is_whole:
                yield f"Thinking:\n\n{_fenced(message.thinking)}"
            if message.text:
                yield _quoted(message.text)
            for image in message.images:
                source = self.image_source(image) if self.is_whole else None
                yield f"![Image]({source})" if source else markdown_text(f"[image {image.name or ''}]")
            for call in message.calls:
                yield f"**{markdown_text(call_line(call))}**"
                if self.is_whole:
                    diff = self._diff(call)
                    yield _fenced("\n".join(diff), "diff") if diff else _fenced(self._input(call)[0])
                    yield from [_fenced(call.output)] if call.output else []
                if self.is_whole and (child := self.child(call)):
                    yield _blockquote("\n\n".join(child.markdown(child.shown_messages())))

    def child(self, call: Call) -> "Conversation | None":
        child = self.transcript.subagent(call.child_session_id) if call.child_session_id else None
        return Conversation(child, self.currency, self.is_whole, nested=self.nested, link=self.link) if child else None

    def cost(self) -> str:
        return money(self.transcript.session["cost_usd"], self.currency)

    def is_nested(self) -> bool:
        return self.is_whole or self.transcript.session_id in self.nested

    def shown_messages(self) -> Iterator[Message]:
        return self.transcript.messages(1, None if self.is_whole else _NESTED_MESSAGES)

    def prose(self, text: str, message: Message) -> Piece:
        return Piece(markup.markdown(shown := self._cut(text, message, 4)), shown != text)

    def plain(self, text: str, message: Message) -> Piece:
        return Piece(markup.code(shown := self._cut(text, message)), shown != text)

    def input_of(self, call: Call, message: Message) -> Piece:
        if diff := self._diff(call):
            shown = self._cut(text := "\n".join(diff), message)
            lines = [
                ({"+": "added", "-": "removed"}.get(line[:1], ""), line) for line in printable_lines(shown).split("\n")
            ]
            return Piece(
                Markup().join(Markup('<span class="wb-line {}">{}</span>').format(*one) for one in lines), shown != text
            )
        text, language = self._input(call)
        return Piece(markup.code(shown := self._cut(text, message), language), shown != text)

    def image_source(self, image: Image) -> str | None:
        is_shown = image.content and image.media_type in _IMAGE_TYPES
        return f"data:{image.media_type};base64,{b64encode(image.content or b'').decode()}" if is_shown else None

    def _cut(self, text: str, message: Message, factor: int = 1) -> str:
        return text if self.is_whole or message.message_id == self.target else text[: _CUT_CHARACTERS * factor]

    def _diff(self, call: Call) -> list[str]:
        is_edit = call.category in ("Edit", "Write") or "apply_patch" in (call.input or "")[:100]
        return list(map(_encodable, markup.diff_of(arguments_of(call), call.input or ""))) if is_edit else []

    def _input(self, call: Call) -> tuple[str, str]:
        """Its text and language."""
        if (arguments := arguments_of(call)) is None:
            return call.input or "", ""
        command = arguments.get("command") or arguments.get("cmd")
        if call.category == "Bash" and isinstance(command, str):
            return _encodable(command), "bash"
        return _encodable(json.dumps(arguments, indent=2, ensure_ascii=False)), "json"


def _encodable(text: str) -> str:
    """JSON can spell half of a character."""
    return text.encode(errors="replace").decode()


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable_lines(text)}\n{fence}"


def _quoted(text: str) -> str:
    """Markdown stays Markdown, unless it may hold HTML, an image, or a link that is not to the web."""
    is_doubtful = re.search(r"<[A-Za-z/!?]|!\[|\]\((?!https?://)|\]:", text)
    return _fenced(text) if is_doubtful else _blockquote(printable_lines(text))


def _blockquote(text: str) -> str:
    return indent(text, "> ", lambda _: True)
