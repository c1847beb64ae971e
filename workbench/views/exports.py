"""A whole session, with its subagents, as one file of Markdown or HTML."""

from pathlib import Path

from markupsafe import Markup

from workbench.assets import style_sheet
from workbench.config import Currency
from workbench.errors import UsageError
from workbench.files import replacing
from workbench.sessions.describing import facts_of
from workbench.sessions.transcript import Transcript
from workbench.views.conversation import Conversation
from workbench.views.rendering import markdown_text, render


def as_markdown(transcript: Transcript, currency: Currency) -> str:
    lines = [f"# {markdown_text(transcript.session['title'] or 'Untitled')}"]
    lines.append(
        "\n".join(f"- {name}: {markdown_text(value)}" for name, value in facts_of(transcript, currency).items())
    )
    for view in _conversations(transcript, currency):
        if view.transcript is not transcript:
            lines.append(f"## Subagent: {markdown_text(view.transcript.session['title'] or 'untitled')}")
        lines += view.markdown(view.shown_messages())
    return "\n\n".join(lines) + "\n"


def as_html(transcript: Transcript, currency: Currency) -> str:
    views = _conversations(transcript, currency)
    return str(render("export", views=views, facts=facts_of(transcript, currency), style=Markup(style_sheet())))


FORMATS = {".md": as_markdown, ".html": as_html}


def export(transcript: Transcript, path: Path, currency: Currency) -> None:
    if (suffix := path.suffix.lower()) not in FORMATS or path.is_dir():
        raise UsageError(f'Cannot tell the format of "{path.name}". Name a file that ends in {" or ".join(FORMATS)}.')
    with replacing(path) as draft:
        draft.write_bytes(FORMATS[suffix](transcript, currency).encode())


def _conversations(transcript: Transcript, currency: Currency) -> list[Conversation]:
    """The session, and then those subagents that no logged call started."""
    called = set(transcript.sql("select child_session_id from staging.call_facts")["child_session_id"])
    others = (transcript.subagent(row["session_id"]) for row in transcript.subagents if row["session_id"] not in called)
    return [Conversation(one, currency, is_whole=True) for one in [transcript, *others] if one]
