"""Qwen Code."""

from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Record, Session, write_lines


def write(home: Path, session: Session) -> Path:
    lines: list[Record] = []
    for turn in session.turns:
        envelope = {"sessionId": session.id, "timestamp": turn.iso, "cwd": CWD}
        call = {"functionCall": {"id": turn.id, "name": "edit", "args": turn.edit}}
        parts = [{"text": turn.thinking, "thought": True}, {"text": turn.reply}, call]
        usage = {"promptTokenCount": turn.context, "cachedContentTokenCount": turn.cache_read}
        usage |= {
            "candidatesTokenCount": turn.output - 2,
            "thoughtsTokenCount": 2,
            "totalTokenCount": turn.context + turn.output,
        }
        repeat = {"model": MODEL, "input_token_count": turn.context, "output_token_count": turn.output}
        response = {"functionResponse": {"id": turn.id, "response": {"output": turn.result}}}
        status = "error" if turn.has_failed else "success"
        rows: dict[str, Record] = {
            "user": {"message": {"parts": [{"text": turn.prompt}]}},
            "system": {"subtype": "ui_telemetry", "systemPayload": {"uiEvent": repeat}},
            "assistant": {"model": MODEL, "message": {"parts": parts}, "usageMetadata": usage},
            "tool_result": {"message": {"parts": [response]}, "toolCallResult": {"status": status}},
        }
        lines += [envelope | {"type": kind, "uuid": f"{turn.id}-{kind}"} | row for kind, row in rows.items()]
    return write_lines(home / f".qwen/projects/-code-app/chats/{session.id}.jsonl", lines)


FIXTURES = [Fixture("qwen", "qwen", write, "cache-writes")]
