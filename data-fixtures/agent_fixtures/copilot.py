"""GitHub Copilot CLI. Each turn is a run of its own, so each ends with the running totals."""

from pathlib import Path

from agent_fixtures.story import CWD, FILE, MODEL, NEW, OLD, Fixture, Record, Session, write_lines


def write(home: Path, session: Session) -> Path:
    lines: list[Record] = []
    totals: Record = {}
    for count, turn in enumerate(session.turns, 1):
        totals = {name: totals.get(name, 0) + tokens for name, tokens in turn.camel_usage.items()}
        call = {"toolCallId": turn.id, "name": "edit", "arguments": {"path": FILE, "old_str": OLD, "new_str": NEW}}
        reply = {"model": MODEL, "content": turn.reply, "reasoningText": turn.thinking, "outputTokens": turn.output}
        outcome = {"toolCallId": turn.id, "success": not turn.has_failed, "result": {"content": turn.result}}
        events: dict[str, object] = {
            "session.start" if count == 1 else "session.resume": {"sessionId": session.id, "context": {"cwd": CWD}},
            "user.message": {"content": turn.prompt},
            "assistant.message": reply | {"toolRequests": [call]},
            "tool.execution_complete": outcome,
            "session.shutdown": {"modelMetrics": {MODEL: {"usage": totals, "requests": {"count": count}}}},
        }
        lines += [
            {"type": kind, "data": data, "id": f"{turn.id}-{kind}", "timestamp": turn.iso}
            for kind, data in events.items()
        ]
    return write_lines(home / f".copilot/session-state/{session.id}/events.jsonl", lines)


FIXTURES = [Fixture("copilot", "copilot", write)]
