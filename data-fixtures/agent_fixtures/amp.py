"""Amp."""

from pathlib import Path

from agent_fixtures.story import CWD, MODEL, Fixture, Record, Session, write_json


def write(home: Path, session: Session) -> Path:
    messages: list[Record] = []
    for turn in session.turns:
        usage = {"model": MODEL, "timestamp": turn.iso, "inputTokens": turn.input, "outputTokens": turn.output}
        usage |= {"cacheReadInputTokens": turn.cache_read, "cacheCreationInputTokens": turn.cache_write}
        run = {"status": "error" if turn.has_failed else "done", "result": turn.result}
        messages += [
            {"role": "user", "content": [{"type": "text", "text": turn.prompt}], "meta": {"sentAt": turn.ms}},
            {"role": "assistant", "content": turn.blocks, "usage": usage},
            {"role": "user", "content": [{"type": "tool_result", "toolUseID": f"call-{turn.id}", "run": run}]},
        ]
    thread = {
        "id": f"T-{session.id}",
        "created": session.turns[0].ms,
        "env": {"initial": {"trees": [{"uri": f"file://{CWD}"}]}},
    }
    numbered = [message | {"messageId": index} for index, message in enumerate(messages)]
    return write_json(home / f".local/share/amp/threads/T-{session.id}.json", thread | {"messages": numbered})


FIXTURES = [Fixture("amp", "amp", write)]
