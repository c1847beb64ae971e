"""Codex."""

from pathlib import Path

from agent_fixtures.story import CWD, FILE, MODEL, Fixture, Record, Session, write_lines

PATCH = f"*** Begin Patch\n*** Update File: {FILE}\n@@\n a\n-b\n+c\n+d\n*** End Patch"


def write(home: Path, session: Session) -> Path:
    lines: list[Record] = [
        {"timestamp": session.turns[0].iso, "type": "session_meta", "payload": {"id": session.id, "cwd": CWD}}
    ]
    for turn in session.turns:
        usage = {"input_tokens": turn.context, "cached_input_tokens": turn.cache_read, "output_tokens": turn.output}
        usage["cache_write_input_tokens"] = turn.cache_write
        outcome = f"Exit code: {int(turn.has_failed)}\nOutput:\n{turn.result}"
        payloads: list[tuple[str, Record]] = [
            ("turn_context", {"turn_id": turn.id, "model": MODEL}),
            ("response_item", {"type": "message", "role": "user", "content": [{"text": turn.prompt}]}),
            ("response_item", {"type": "reasoning", "summary": [{"text": turn.thinking}]}),
            ("response_item", {"type": "message", "role": "assistant", "content": [{"text": turn.reply}]}),
            ("response_item", {"type": "custom_tool_call", "name": "apply_patch", "call_id": turn.id, "input": PATCH}),
            ("token_usage_record", {"response_id": turn.id, "usage": usage}),
            ("response_item", {"type": "custom_tool_call_output", "call_id": turn.id, "output": outcome}),
        ]  # fmt: skip
        lines += [{"timestamp": turn.iso, "type": kind, "payload": payload} for kind, payload in payloads]
    return write_lines(home / f".codex/sessions/2026/07/01/rollout-{session.id}.jsonl", lines)


FIXTURES = [Fixture("codex", "codex", write)]
