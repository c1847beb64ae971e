"""Write the demo history: three invented months of one developer's work with Claude Code, Codex and Cursor.

    python demo_history.py HOME

The files are laid out as the agents lay them out, and go through the ordinary readers. Each day's work
depends only on how long ago it was and on its weekday, so the history always ends today.
"""

import json
import random
import runpy
import sqlite3
import sys
import uuid
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

Record = dict[str, Any]

DAYS = 91
SKILLS = {
    "release-notes": "Write release notes from the pull requests merged since the last tag, grouped by area.",
    "migrate-schema": "Write a database migration with its rollback, and run both against a copy of the test data.",
}
COMPACTS_AT_TOKENS = 165_000
CACHE_LIFETIME = timedelta(minutes=5)


@dataclass(frozen=True)
class Task:
    project: str
    branch: str
    days_ago: tuple[int, int]  # When work on it began and ended.
    effort: float
    file: str
    prompts: list[str]


TASKS = [
    Task("storefront", "feat/saved-carts", (90, 62), 1.0, "src/cart/store.ts", [
        "Let signed-in customers save a cart and restore it on another device",
        "Merge a guest cart into the saved one at sign-in",
        "Saved carts show stale prices after a sale ends",
    ]),
    Task("storefront", "fix/checkout-retry", (58, 47), 0.8, "src/checkout/submit.ts", [
        "Checkout charges twice when the payment request times out",
        "Add an idempotency key to the order request",
    ]),
    Task("storefront", "feat/search-facets", (34, 0), 1.0, "src/search/facets.tsx", [
        "Add size and colour facets to the search page",
        "Keep the chosen facets in the URL",
        "Facet counts are wrong when two filters are on",
        "Make the facet panel usable with a keyboard",
    ]),
    Task("billing-api", "main", (90, 0), 0.6, "billing/invoices.py", [
        "Why does the invoice total differ from its lines by a cent?",
        "Write tests for proration across a leap day",
        "Review the open pull request for missing error handling",
        "Find the slow query behind the invoice list",
    ]),
    Task("billing-api", "feat/ledger-migration", (21, 11), 2.6, "billing/ledger/migrate.py", [
        "Move balances from the accounts table to a double-entry ledger",
        "Backfill ledger entries for the last two years of invoices",
        "The backfill disagrees with the old balances for refunds",
        "Cut reads over to the ledger behind a flag",
    ]),
    Task("data-pipeline", "main", (84, 0), 0.7, "pipeline/orders_daily.sql", [
        "The nightly orders job ran out of memory again",
        "Add a freshness check to the revenue model",
        "Deduplicate late events in the sessions table",
    ]),
    Task("mobile-app", "feat/offline-mode", (66, 24), 1.2, "app/sync/Queue.kt", [
        "Queue orders while offline and send them on reconnect",
        "Resolve conflicts when a queued item has sold out",
        "The sync queue drains twice after a cold start",
    ]),
    Task("infra", "chore/postgres-upgrade", (45, 3), 0.5, "modules/database/main.tf", [
        "Plan the Postgres major upgrade with under a minute of downtime",
        "Alert on replication lag before the cutover",
    ]),
    Task("docs-site", "main", (88, 0), 0.25, "content/webhooks.md", [
        "Document the webhook retry schedule",
        "Fix the broken links in the API guide",
    ]),
]  # fmt: skip
NEARBY_FILES = {
    "billing/invoices.py": ["billing/proration.py", "tests/test_invoices.py", "billing/money.py", "billing/tax.py"],
    "billing/ledger/migrate.py": [
        "billing/ledger/entries.py", "billing/ledger/balances.py", "billing/accounts.py", "billing/refunds.py",
        "billing/money.py",
    ],
}  # fmt: skip
FOLLOW_UPS = [
    "Good. Now cover the empty case with a test.",
    "That breaks the type check. Have a look.",
    "Can this be simpler? It reads like three functions in one.",
    "Run the whole suite before we go on.",
    "Write the commit message.",
]
FINDINGS = [
    "The cause is in `{file}`: the check runs before the value is refreshed.",
    "I changed `{file}` and added a test that fails without the change.",
    "Two callers depend on the old behaviour, so I kept it behind a parameter.",
    "The tests pass. **One case is still open:** input that arrives out of order.\n\n"
    "```python\ndef in_order(events):\n    return sorted(events, key=lambda event: event.sent_at)\n```",
]
TRACEDECAY_TOOLS = {"context": 21_000, "search": 9_000, "callers": 6_000, "impact": 12_000, "status": 0}
TRACEDECAY_SCHEMA = """
create table savings_ledger (id integer primary key, ts, project_path, tool_name, before_tokens, after_tokens);
create table projects (path, tokens_saved);
create table sessions (provider, session_id, project_path, started_at);
create table session_messages (provider, message_id, session_id, role, timestamp, ordinal, text, model);
create table lcm_raw_messages (
    store_id integer primary key, provider, message_id, session_id, role, timestamp, ordinal, content
);
create table lcm_summary_nodes (
    node_id, provider, session_id, depth, summary_text, summary_token_count, source_token_count, created_at
);
create table lcm_summary_sources (node_id, source_kind, source_id, ordinal);
"""
OLD_CODE = "total = 0\nfor item in items:\n    total += item.amount\n"
NEW_CODE = "total = sum(item.amount for item in items if item.is_active)\n"


class Session:
    """One thread of work, with a context that grows, is cached, and is sometimes compacted."""

    def __init__(self, rng: random.Random, task: Task, model: str, start: datetime) -> None:
        self.rng, self.task, self.model, self.now = rng, task, model, start
        self.id = self.new_id()
        self.cwd = f"/home/demo/code/{task.project}"
        self.records: list[Record] = []
        self._cached, self._fresh, self._last_request = 0, rng.randint(14_000, 22_000), start

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def wait(self, mean_seconds: float) -> str:
        self.now += timedelta(seconds=self.rng.expovariate(1 / mean_seconds))
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def next_request(self) -> tuple[int, int, int]:
        """Tokens that are read from the cache, that are new, and that are generated."""
        read, fresh = self._cached, self._fresh
        if read + fresh > COMPACTS_AT_TOKENS:
            read, fresh = 0, self.rng.randint(24_000, 32_000)
        elif self.now - self._last_request > CACHE_LIFETIME:
            read, fresh = 0, read + fresh
        output = int(self.rng.lognormvariate(6.1, 0.8))
        self._cached, self._last_request = read + fresh, self.now
        self._fresh = output + int(self.rng.lognormvariate(7.4, 1.0))
        return read, fresh, output

    def work(self, opening: str, turns: int) -> None:
        for turn in range(turns):
            self.wait(150)
            self.prompt(self.rng.choice(FOLLOW_UPS) if turn else opening)
            for _ in range(self.rng.randint(2, 9)):
                self.use_tool(self.rng.choice(["read", "read", "edit", "test"]), failed=self.rng.random() < 0.08)
            self.answer(self.rng.choice(FINDINGS).format(file=self.task.file))

    def file_for(self, action: str) -> str:
        """Mostly the task's own file, and at times one near it."""
        nearby = NEARBY_FILES.get(self.task.file, [])[: 2 if action == "edit" else None]
        return [self.task.file, *nearby][min(len(self.records) % 7, len(self.records) % 11) % (1 + len(nearby))]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(record) + "\n" for record in self.records), encoding="utf-8")

    def prompt(self, text: str) -> None:
        raise NotImplementedError

    def use_tool(self, action: str, *, failed: bool) -> None:
        raise NotImplementedError

    def answer(self, text: str) -> None:
        raise NotImplementedError


def tool_output(action: str, *, failed: bool) -> str:
    if action == "test":
        return (
            "DATABASE_URL=postgres://app:demo-only-0000@localhost/test\n1 failed, 41 passed in 3.2s"
            if failed
            else "42 passed in 3.1s"
        )
    if action == "edit":
        return "The text to replace was not found." if failed else "The file has been updated."
    return "No such file." if failed else OLD_CODE


class ClaudeSession(Session):
    agent_id: str | None = None

    def _add(self, kind: str, seconds: float, **fields: Any) -> None:
        envelope = {"isSidechain": bool(self.agent_id), "cwd": self.cwd, "sessionId": self.id, "version": "2.1.235"}
        envelope |= {"gitBranch": self.task.branch, "agentId": self.agent_id, "type": kind}
        self.records.append(envelope | fields | {"uuid": self.new_id(), "timestamp": self.wait(seconds)})

    def _reply(self, block: Record) -> None:
        if self._cached + self._fresh > COMPACTS_AT_TOKENS:
            summary = {"role": "user", "content": f"The work so far: {self.task.prompts[0]}. {FINDINGS[2]}"}
            self._add("user", 20, message=summary, isCompactSummary=True)
        read, fresh, output = self.next_request()
        usage = {"input_tokens": self.rng.randint(1, 9), "cache_creation_input_tokens": fresh}
        usage |= {"cache_read_input_tokens": read, "output_tokens": output}
        name, stop = self.new_id()[:18], "tool_use" if block["type"] == "tool_use" else "end_turn"
        message = {"model": self.model, "id": f"msg_{name}", "role": "assistant", "content": [block]}
        self._add("assistant", 9, message=message | {"stop_reason": stop, "usage": usage}, requestId=f"req_{name}")

    def call(self, name: str, arguments: Record, output: str, *, failed: bool = False, **details: str) -> None:
        call_id = f"toolu_{self.new_id()[:18]}"
        self._reply({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
        self._add("user", 4, message={"role": "user", "content": [result]}, toolUseResult=details)

    def prompt(self, text: str) -> None:
        self._add("user", 1, message={"role": "user", "content": text})

    def use_tool(self, action: str, *, failed: bool) -> None:
        path = f"{self.cwd}/{self.file_for(action)}"
        name, arguments = {
            "read": ("Read", {"file_path": path}),
            "edit": ("Edit", {"file_path": path, "old_string": OLD_CODE, "new_string": NEW_CODE}),
            "test": ("Bash", {"command": "make test"}),
        }[action]
        self.call(name, arguments, tool_output(action, failed=failed), failed=failed)

    def answer(self, text: str) -> None:
        self._reply({"type": "text", "text": text})


class CodexSession(Session):
    _total = (0, 0, 0)

    def _add(self, kind: str, seconds: float, **payload: Any) -> None:
        self.records.append({"timestamp": self.wait(seconds), "type": kind, "payload": payload})

    def _count(self) -> None:
        read, fresh, output = self.next_request()
        last = (read + fresh, read, output)
        self._total = (self._total[0] + read + fresh, self._total[1] + read, self._total[2] + output)
        names = ("input_tokens", "cached_input_tokens", "output_tokens")
        info = {"total_token_usage": dict(zip(names, self._total, strict=True))}
        info["last_token_usage"] = dict(zip(names, last, strict=True))
        self._add("event_msg", 0.1, type="token_count", info=info)

    def prompt(self, text: str) -> None:
        if not self.records:
            self._add(
                "session_meta", 0.1, id=self.id, cwd=self.cwd, cli_version="0.147.0", git={"branch": self.task.branch}
            )
        self._add("turn_context", 0.1, turn_id=self.new_id(), cwd=self.cwd, model=self.model)
        self._add("response_item", 0.1, type="message", role="user", content=[{"type": "input_text", "text": text}])

    def use_tool(self, action: str, *, failed: bool) -> None:
        call_id = f"call_{self.new_id()[:18]}"
        if action == "edit":
            lines = [f"-{line}" for line in OLD_CODE.splitlines()] + [f"+{NEW_CODE.strip()}"]
            patch = "\n".join(["*** Begin Patch", f"*** Update File: {self.task.file}", "@@", *lines, "*** End Patch"])
            self._add("response_item", 9, type="custom_tool_call", name="apply_patch", call_id=call_id, input=patch)
        else:
            command = json.dumps({"cmd": "make test" if action == "test" else f"cat {self.task.file}"})
            self._add("response_item", 9, type="function_call", name="exec_command", call_id=call_id, arguments=command)
        self._count()
        output = f"Process exited with code {int(failed)}\nOutput:\n{tool_output(action, failed=failed)}"
        kind = "custom_tool_call_output" if action == "edit" else "function_call_output"
        self._add("response_item", 4, type=kind, call_id=call_id, output=output)

    def answer(self, text: str) -> None:
        self._add("response_item", 9, type="message", role="assistant", content=[{"type": "output_text", "text": text}])
        self._count()


def write_demo_history(home: Path) -> None:
    today = datetime.now(UTC).date()
    for days_ago in range(DAYS):
        rng, day = random.Random(days_ago), today - timedelta(days=days_ago)
        tasks = [task for task in TASKS if task.days_ago[0] >= days_ago >= task.days_ago[1]]
        count = rng.choice([0, 0, 1]) if day.weekday() >= 5 else rng.randint(2, 5) + (days_ago < 40)
        for task in rng.choices(tasks, [task.effort for task in tasks], k=count if days_ago else 1):
            _write_session(home, rng, task, day, days_ago)
    for name, description in SKILLS.items():
        (folder := home / ".claude/skills" / name).mkdir(parents=True, exist_ok=True)
        text = f"---\nname: {name}\ndescription: {description}\n---\n\n{description}\n"
        (folder / "SKILL.md").write_text(text, encoding="utf-8")
    _write_tracedecay(home / ".tracedecay/global.db", today)
    runpy.run_path(str(Path(__file__).with_name("demo_memory.py")))["write_demo_memory"](home, today)
    runpy.run_path(str(Path(__file__).with_name("demo_ledger.py")))["write_demo_ledger"](home, today)


def _write_tracedecay(path: Path, today: date) -> None:
    """Its ledger of savings, and its copy of some Cursor sessions, which have no usage."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as store, store:
        store.executescript(TRACEDECAY_SCHEMA)
        for days_ago in range(DAYS):
            rng, day = random.Random(-days_ago), today - timedelta(days=days_ago)
            start = int(datetime.combine(day, time(9 if days_ago else 0), UTC).timestamp())
            task = rng.choice([task for task in TASKS if task.days_ago[0] >= days_ago >= task.days_ago[1]])
            folder = f"/home/demo/code/{task.project}"
            for call in range(rng.randint(0, 4) if day.weekday() >= 5 else rng.randint(15, 45)):
                tool, size = rng.choice(list(TRACEDECAY_TOOLS.items()))
                sizes = int(size * rng.lognormvariate(0, 0.8)), rng.randint(200, 1800)
                row = start + call * 600 * bool(days_ago), folder, f"tracedecay_{tool}", *sizes
                store.execute("insert into savings_ledger values (null, ?, ?, ?, ?, ?)", row)
            if days_ago % 6 == 2:
                session, turns = str(uuid.UUID(int=rng.getrandbits(128))), rng.randint(4, 16)
                store.execute("insert into sessions values ('cursor', ?, ?, ?)", (session, folder, start))
                for turn in range(turns):
                    reply = f"{rng.choice(FINDINGS).format(file=task.file)}\n\n{NEW_CODE * rng.randint(5, 90)}"
                    said = {"user": rng.choice(FOLLOW_UPS if turn else task.prompts), "assistant": reply}
                    for index, (role, text) in enumerate(said.items(), turn * 2):
                        message = (
                            f"{session}:{index}",
                            session,
                            role,
                            start + index * 60,
                            index,
                            text,
                            "claude-4.6-sonnet",
                        )
                        store.execute("insert into session_messages values ('cursor', ?, ?, ?, ?, ?, ?, ?)", message)
                        store.execute(
                            "insert into lcm_raw_messages values (null, 'cursor', ?, ?, ?, ?, ?, ?)", message[:6]
                        )
                _summarise(store, session, task)
        store.execute("insert into projects select project_path, sum(before_tokens) from savings_ledger group by 1")


def _summarise(store: sqlite3.Connection, session: str, task: Task) -> None:
    """Each six messages but the last few get a summary, and each two summaries another."""
    query = "select store_id, (length(content) + 3) / 4, timestamp from lcm_raw_messages where session_id = ?"
    items, depth = store.execute(query, (session,)).fetchall()[:-2], 0
    while len(items) >= (size := 2 if depth else 6):
        groups, items = [items[start : start + size] for start in range(0, len(items) - size + 1, size)], []
        for number, group in enumerate(groups):
            node, finding = f"sum_{session[:8]}_{depth}_{number}", FINDINGS[(number + depth) % 4].format(file=task.file)
            text = f"{task.prompts[number % len(task.prompts)]}. {finding}"
            row = node, session, depth, text, len(text) // 4, sum(tokens for _, tokens, _ in group), group[-1][2]
            store.execute("insert into lcm_summary_nodes values (?, 'cursor', ?, ?, ?, ?, ?, ?)", row)
            kind = "summary_node" if depth else "raw_message"
            sources = [(node, kind, str(source[0]), place) for place, source in enumerate(group)]
            store.executemany("insert into lcm_summary_sources values (?, ?, ?, ?)", sources)
            items.append((node, len(text) // 4, group[-1][2]))
        depth += 1


def _write_session(home: Path, rng: random.Random, task: Task, day: date, days_ago: int) -> None:
    # Today has one session, at its very start, so that the history is the same all day.
    start = datetime.combine(day, time(), UTC) + timedelta(hours=rng.uniform(8, 17) if days_ago else 0)
    opening, turns = rng.choice(task.prompts), 1 + int(rng.lognormvariate(0.9, 0.5) * (0.4 + task.effort * 0.6))
    if task.project in ("data-pipeline", "infra") or rng.random() < 0.12:
        # The review model is routed by the server and has no list price.
        model = "codex-auto-review" if opening.startswith("Review") else "gpt-5.5" if days_ago < 50 else "gpt-5.3-codex"
        rollout = CodexSession(rng, task, model, start)
        rollout.work(opening, turns)
        rollout.save(home / f".codex/sessions/{day:%Y/%m/%d}/rollout-{start:%Y-%m-%dT%H-%M-%S}-{rollout.id}.jsonl")
        return
    is_hard = rng.random() < task.effort * (0.5 if days_ago < 40 else 0.2)
    session = ClaudeSession(rng, task, "claude-opus-4-8" if is_hard else "claude-sonnet-4-6", start)
    folder = home / ".claude/projects" / session.cwd.replace("/", "-")
    session.work(opening, turns)
    if rng.random() < 0.4:
        child = ClaudeSession(rng, task, "claude-haiku-4-5-20251001", session.now)
        child.id, child.agent_id = session.id, child.id[:8]
        question = f"Find every caller of the code in {task.file}"
        child.work(question, 2)
        child.save(folder / session.id / f"subagents/agent-{child.agent_id}.jsonl")
        session.prompt("Who else calls this?")
        session.call("Agent", {"description": "Find callers", "prompt": question}, FINDINGS[2], agentId=child.agent_id)
        session.answer(FINDINGS[2])
    session.save(folder / f"{session.id}.jsonl")


if __name__ == "__main__":
    write_demo_history(Path(sys.argv[1]))
