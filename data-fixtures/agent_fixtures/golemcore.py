"""golemcore-bot."""

from pathlib import Path

from agent_fixtures.story import MODEL, Fixture, Record, Session, write_lines, write_text


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    encoded = []
    for number, value in fields:
        if isinstance(value, int):
            encoded += [varint(number << 3), varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(encoded)


def entries(number: int, texts: Record) -> list[tuple[int, bytes]]:
    return [(number, message((1, key), (2, message((4, text))))) for key, text in texts.items()]


def write(home: Path, session: Session) -> Path:
    workspace, session_id = home / ".golemcore/workspace", f"web:{session.id}"
    said, calls = [], []
    for turn in session.turns:
        at, call = (11, message((1, turn.ms // 1000))), message((1, turn.id), (2, "edit"), *entries(3, turn.edit))
        said += [
            message((1, f"u{turn.id}"), (2, "user"), (3, turn.prompt), at),
            message(
                (1, f"v{turn.id}"), (2, "assistant"), (3, turn.reply), (7, call), *entries(10, {"model": MODEL}), at
            ),
            message((1, f"w{turn.id}"), (2, "tool"), (3, turn.result), (8, turn.id), at),
        ]
        usage = {"inputTokens": turn.context, "outputTokens": turn.output, "latency": "PT1.5S", "timestamp": turn.iso}
        calls.append(usage | {"sessionId": session_id, "model": MODEL, "providerId": "langchain4j"})
    write_lines(workspace / f"usage/langchain4j/2026-07-01-{session.id}.jsonl", calls)
    path = write_text(workspace / f"sessions/web/{session.id}.pb", "")
    created = message((1, session.turns[0].ms // 1000))
    path.write_bytes(message((1, session_id), *((4, one) for one in said), (7, created)))
    return path


FIXTURES = [Fixture("golemcore", "golemcore", write, "cache thinking failures project")]
