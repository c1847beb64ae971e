"""Claude Code."""

from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Record, Session, write_lines


def write(home: Path, session: Session) -> Path:
    lines: list[Record] = []
    for turn in session.turns:
        envelope = {"sessionId": session.id, "cwd": CWD, "timestamp": turn.iso}
        reply = {"id": f"msg_{turn.id}", "model": MODEL, "content": turn.blocks, "usage": turn.anthropic_usage}
        lines += [
            envelope | {"type": "user", "uuid": f"u{turn.id}", "message": {"content": turn.prompt}},
            envelope | {"type": "assistant", "uuid": f"v{turn.id}", "requestId": turn.id, "message": reply},
            envelope | {"type": "user", "uuid": f"w{turn.id}", "message": {"content": [turn.result_block]}},
        ]
    return write_lines(home / f".claude/projects/-code-app/{session.id}.jsonl", lines)


FIXTURES = [Fixture("claude", "claude", write)]
