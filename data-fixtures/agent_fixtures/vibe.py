"""Mistral Vibe."""

from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Record, Session, write_json, write_lines


def write(home: Path, session: Session) -> Path:
    lines: list[Record] = []
    for turn in session.turns:
        result = f"<tool_error>{turn.result}</tool_error>" if turn.has_failed else turn.result
        reply = {"content": turn.reply, "reasoning_content": turn.thinking, "tool_calls": turn.function_calls}
        lines += [
            {"role": "user", "content": turn.prompt, "injected": False, "message_id": f"u{turn.id}"},
            {"role": "assistant", "message_id": f"v{turn.id}"} | reply,
            {"role": "tool", "content": result, "injected": False, "tool_call_id": f"call-{turn.id}"},
        ]
    stats = {"session_prompt_tokens": session.total("context"), "session_completion_tokens": session.total("output")}
    meta = {
        "session_id": session.id,
        "start_time": session.turns[0].iso,
        "end_time": session.turns[-1].iso,
        "total_messages": len(lines),
        "environment": {"working_directory": CWD},
        "config": {"active_model": "fast", "models": [{"name": MODEL, "alias": "fast"}]},
        "stats": stats | {"session_cached_tokens": session.total("cache_read"), "steps": 2 * len(session.turns)},
    }
    folder = write_json(home / f".vibe/logs/session/session_20260701_100000_{session.id[:8]}/meta.json", meta).parent
    return write_lines(folder / "messages.jsonl", lines)


FIXTURES = [Fixture("vibe", "vibe", write, "cache-writes")]
