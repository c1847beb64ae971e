"""Pi."""

from pathlib import Path

from agent_fixtures.story import CWD, FILE, MODEL, NEW, OLD, Fixture, Record, Session, write_lines


def write(home: Path, session: Session) -> Path:
    lines: list[Record] = [
        {"type": "session", "version": 3, "id": session.id, "timestamp": session.turns[0].iso, "cwd": CWD}
    ]
    for turn in session.turns:
        call = {
            "type": "toolCall",
            "id": turn.id,
            "name": "edit",
            "arguments": {"path": FILE, "oldText": OLD, "newText": NEW},
        }
        usage = {
            "input": turn.input,
            "output": turn.output,
            "cacheRead": turn.cache_read,
            "cacheWrite": turn.cache_write,
        }
        result = {"toolCallId": turn.id, "content": [{"type": "text", "text": turn.result}], "isError": turn.has_failed}
        said: dict[str, Record] = {
            "user": {"content": turn.prompt},
            "assistant": {"model": MODEL, "content": [*turn.blocks[:2], call], "usage": usage},
            "toolResult": result,
        }
        lines += [
            {
                "type": "message",
                "id": role[0] + turn.id[-7:],
                "timestamp": turn.iso,
                "message": {"role": role} | message,
            }
            for role, message in said.items()
        ]
    return write_lines(home / f".pi/agent/sessions/--code-app--/2026-07-01_{session.id}.jsonl", lines)


FIXTURES = [Fixture("pi", "pi", write)]
