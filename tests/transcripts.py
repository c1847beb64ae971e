"""Builders of small transcripts in the agents' own formats."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 7, 1, 10, tzinfo=UTC)


def encode(lines):
    return b"".join(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines)


class Transcript:
    def __init__(self, start):
        self.now, self.lines = start, []

    def tick(self):
        self.now += timedelta(seconds=1)
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def write(self, home):
        path = home / self.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(self.lines))
        return path


class Claude(Transcript):
    def __init__(self, session="s1", start=START, agent=None, **envelope):
        super().__init__(start)
        self.session, self.prefix = session, agent or session
        self.envelope = {"sessionId": session, "cwd": "/code/app", "gitBranch": "main", "isSidechain": bool(agent)}
        self.envelope |= ({"agentId": agent} if agent else {}) | envelope
        self.name = f".claude/projects/app/{f'{session}/subagents/agent-{agent}' if agent else session}.jsonl"

    def add(self, kind, **fields):
        parent = self.lines[-1].get("uuid") if self.lines and isinstance(self.lines[-1], dict) else None
        line = {
            "parentUuid": parent,
            "type": kind,
            "uuid": f"{self.prefix}-{len(self.lines)}",
            "timestamp": self.tick(),
        }
        self.lines.append(line | self.envelope | fields)
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, name, content="Done.", tokens=(1000, 100, 0, 0), model="claude-opus-4-8", usage=None, **fields):
        """`tokens` are input, output, cache reads and cache writes."""
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        block = {"type": "text", "text": content} if isinstance(content, str) else content
        message = {"id": name, "model": model, "content": [block], "stop_reason": "end_turn"}
        message["usage"] = dict(zip(names, tokens, strict=True)) | (usage or {})
        return self.add("assistant", message=message, **{"requestId": f"req-{name}"} | fields)

    def call(self, name, tool, arguments, output="ok", failed=False, details=None, **options):
        self.reply(name, {"type": "tool_use", "id": f"call-{name}", "name": tool, "input": arguments}, **options)
        result = {"type": "tool_result", "tool_use_id": f"call-{name}", "content": output, "is_error": failed}
        return self.user([result], toolUseResult=details or output)

    def fork(self, session):
        fork = Claude(session, self.now + timedelta(hours=1))
        fork.lines = [line | {"sessionId": session} for line in self.lines if isinstance(line, dict)]
        return fork


class Codex(Transcript):
    def __init__(self, thread="t1", start=START, **meta):
        super().__init__(start)
        self.thread, self.total = thread, (0, 0, 0)
        self.name = f".codex/sessions/2026/07/01/rollout-{thread}.jsonl"
        self.add("session_meta", id=thread, **{"cwd": "/code/app", "git": {"branch": "main"}} | meta)

    def add(self, kind, **payload):
        self.lines.append({"timestamp": self.tick(), "type": kind, "payload": payload})
        return self

    def item(self, kind, **fields):
        return self.add("response_item", type=kind, **fields)

    def say(self, role, text):
        return self.item("message", role=role, content=[{"type": "input_text", "text": text}])

    def turn(self, turn_id, prompt="Go on.", model="gpt-5.5"):
        self.add("turn_context", turn_id=turn_id, model=model).say("user", prompt)
        return self.add("event_msg", type="user_message", message=prompt)

    def count(self, prompt=1000, cached=0, output=100, has_last=True):
        self.total = tuple(map(sum, zip(self.total, (prompt, cached, output), strict=True)))
        info = {"total_token_usage": usage(*self.total)}
        info |= {"last_token_usage": usage(prompt, cached, output)} if has_last else {}
        return self.add("event_msg", type="token_count", info=info)

    def record(self, response_id, prompt=1000, cached=0, output=100):
        self.add("token_usage_record", response_id=response_id, usage=usage(prompt, cached, output))
        return self.count(prompt, cached, output)

    def fork(self, thread, hours_later=1):
        """A legacy fork: its own header, then the parent's lines under new times."""
        fork = Codex(thread, self.now + timedelta(hours=hours_later), forked_from_id=self.thread)
        fork.lines += [line | {"timestamp": fork.tick()} for line in self.lines]
        fork.total = self.total
        return fork


def usage(prompt, cached, output):
    return {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": output}
