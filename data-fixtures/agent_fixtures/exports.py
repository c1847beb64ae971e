"""The conversations of ChatGPT's and claude.ai's exports, each unpacked into a folder of its own."""

from functools import partial
from pathlib import Path

from agent_fixtures.story import MODEL, Fixture, Record, Session, write_json


def chatgpt(session: Session) -> Record:
    messages: dict[str, Record] = {}
    for turn in session.turns:
        said: list[tuple[str, str, Record]] = [
            ("user", "all", {"content_type": "text", "parts": [turn.prompt]}),
            ("assistant", "all", {"content_type": "thoughts", "thoughts": [{"content": turn.thinking}]}),
            ("assistant", "python", {"content_type": "code", "text": "print(fares)"}),
            (
                "tool",
                "all",
                {"content_type": "system_error" if turn.has_failed else "execution_output", "text": turn.result},
            ),
            ("assistant", "all", {"content_type": "text", "parts": [turn.reply]}),
        ]
        for index, (role, recipient, content) in enumerate(said):
            message = {
                "author": {"role": role},
                "create_time": turn.ms / 1000,
                "content": content,
                "recipient": recipient,
            }
            messages[f"{turn.id}-{index}"] = message | {"metadata": {"model_slug": MODEL}}
    parents = ["root", *messages]
    mapping = {
        key: {"parent": parent, "message": messages[key]} for parent, key in zip(parents, messages, strict=False)
    }
    times = {"create_time": session.turns[0].ms / 1000, "update_time": session.turns[-1].ms / 1000}
    return {"id": session.id, "mapping": {"root": {"message": None}} | mapping, "current_node": parents[-1]} | times


def claude_ai(session: Session) -> Record:
    messages: list[Record] = []
    for turn in session.turns:
        messages += [
            {"uuid": f"u{turn.id}", "sender": "human", "created_at": turn.iso, "text": turn.prompt},
            {
                "uuid": f"v{turn.id}",
                "sender": "assistant",
                "created_at": turn.iso,
                "content": [*turn.blocks, turn.result_block],
            },
        ]
    times = {"created_at": session.turns[0].iso, "updated_at": session.turns[-1].iso}
    return {"uuid": session.id, "chat_messages": messages} | times


def write(home: Path, session: Session, *, agent: str) -> Path:
    conversation = chatgpt(session) if agent == "chatgpt" else claude_ai(session)
    return write_json(home / f"Downloads/{session.id}/conversations.json", [conversation])


FIXTURES = [
    Fixture("export", "chatgpt", partial(write, agent="chatgpt"), "usage edits project"),
    Fixture("export", "claude-ai", partial(write, agent="claude-ai"), "usage project model"),
]
