"""A session, a message and a call in a few words, the same in a terminal, on a page and in an export."""

import json
import re
from contextlib import suppress
from typing import Any

from workbench.config import Currency
from workbench.formatting import compact, counted, duration, money
from workbench.sessions.transcript import Call, Message, Transcript

# Each order of a list of sessions: its column, and whether the largest comes first.
SORTS = {
    "recent": ("last_at", True),
    "cost": ("cost_usd", True),
    "waste": ("wasted_usd", True),
    "failures": ("failure_share", True),
    "score": ("score", False),
    "messages": ("messages", True),
}
SPEAKERS = {
    "prompt": "User",
    "command": "Command",
    "shell": "Shell",
    "reply": "Agent",
    "delegation": "Parent agent",
    "summary": "Compaction",
    "injected": "Injected",
    "error": "Error",
    "result": "Tool result",
}
PENALTIES = {
    "outcome_errored": "Ended in an error",
    "outcome_abandoned": "Ended on a prompt",
    "tool_failure_signals": "Failed calls",
    "tool_retries": "Repeated calls",
    "edit_churn": "Files edited again and again",
    "consecutive_failures": "Three failures in a row",
    "compactions": "Compactions",
    "mid_task_compactions": "Compacted in mid-task",
    "context_pressure_high": "Context over 90% full",
    "constraintless_first_prompt": "A first prompt without constraints",
    "missing_success_criteria": "No success criteria",
    "stuck_repeated_prompts": "Repeated prompts",
    "code_task_without_context": "A code task without code",
    "repeated_failing_tool_cycles": "A loop of failing calls",
}

_SUBJECTS = ("command", "cmd", "description", "pattern", "query", "file_path", "filePath", "path", "url", "skill")
_SUBJECT_CHARACTERS = 160


def facts_of(transcript: Transcript, currency: Currency) -> dict[str, str]:
    row = transcript.session
    cost = money(row["total_cost_usd"], currency)
    if row["total_cost_usd"] != row["cost_usd"]:
        cost += f", with {counted(len(transcript.subagents), 'subagent')}"
    facts = {
        "Session": row["session_id"],
        "Project": row["project"] and " on ".join(filter(None, [row["project"], row["branch"]])),
        "Began": row["started_at"] and f"{row['started_at']:%Y-%m-%d %H:%M}",
        "Size": f"{counted(row['messages'], 'message')}, {counted(row['calls'], 'call')}, {row['failures']:,} failed",
        "Cost": row["total_cost_usd"] is not None and cost,
        "Wasted": row["total_wasted_usd"]
        and f"{money(row['total_wasted_usd'], currency)} on failed and repeated calls",
        "Outcome": f"{row['outcome']} ({row['confidence']} confidence)",
        "Health": row["grade"] and f"{row['score']} {row['grade']}",
        "Penalties": "; ".join(f"{PENALTIES[one['penalty']]} -{one['points']}" for one in transcript.penalties),
        "Forked from": row["forked_from_session_id"],
        "Opening": row["copied_from"]
        and f"{counted(row['copied_messages'], 'message')}, shown in {row['copied_from']}",
        "Resume": transcript.resume_command,
    }
    return {name: value for name, value in facts.items() if value}


def details_of(message: Message, currency: Currency) -> list[str]:
    details = [
        message.created_at and f"{message.created_at:%b} {message.created_at.day}, {message.created_at:%H:%M:%S}",
        message.model,
        message.context_tokens and f"{compact(message.context_tokens)} context",
        message.cost_usd is not None and money(message.cost_usd, currency),
    ]
    return [str(detail) for detail in details if detail]


def message_line(message: Message, currency: Currency) -> str:
    return " · ".join([f"#{message.ordinal} {SPEAKERS[message.kind]}", *details_of(message, currency)])


def arguments_of(call: Call) -> dict[str, Any] | None:
    """None where the input is not a JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.input or ""), dict):
            return arguments
    return None


def subject_of(call: Call) -> str:
    """What a call was about, such as its command or its file."""
    arguments = arguments_of(call) or {}
    values = [*(arguments[name] for name in _SUBJECTS if name in arguments), *arguments.values(), call.input or ""]
    subject = values[0][-1] if isinstance(values[0], list) and values[0] else values[0]
    files = re.findall(r"(?m)^\*\*\* \w+ File: (.+)", str(subject))
    text = " ".join((", ".join(files) or str(subject))[: 4 * _SUBJECT_CHARACTERS].split())
    return (text[:_SUBJECT_CHARACTERS] + "…" * (len(text) > _SUBJECT_CHARACTERS)).encode(errors="replace").decode()


def call_line(call: Call) -> str:
    notes = (
        ["failed"] * call.is_failed + ["repeated"] * call.is_retry + ([duration(call.seconds)] if call.seconds else [])
    )
    return f"{call.name or 'Tool'}: {subject_of(call)}" + f" ({', '.join(notes)})" * bool(notes)
