"""`workbench schedule …`."""

import re
from argparse import Namespace
from zoneinfo import ZoneInfo

from workbench.api.rows import Row
from workbench.automation.deliveries import outcome_of
from workbench.automation.jobs import Schedule, parameters_in
from workbench.automation.schedules import brief
from workbench.automation.senders import Message
from workbench.cli.operations.common import opened, show, tell
from workbench.errors import UsageError


def schedule_add(options: Namespace) -> None:
    history, operations = opened(options)
    schedule = Schedule(
        name=options.name, job=options.job, zone=history.zone, when=options.when, format=options.ending.lower(),
        parameters=parameters_in(options.parameters), with_text=options.with_text, always=options.always,
        destinations=[name for typed in options.to for name in re.findall(r"[^\s,]+", typed)],
        max_runs=options.max_runs, minutes=options.minutes, retries=options.retries,
    )  # fmt: skip
    row = operations.schedules.add(schedule, replace=options.replace)
    lines = [f"{schedule.name} runs when you or a hook ask for it."]
    if row["status"] == "paused":
        lines = [f"{schedule.name} is still paused. `workbench schedule resume {schedule.name}` resumes it."]
    elif row["next_at"]:
        first = row["next_at"].astimezone(ZoneInfo(schedule.zone))
        lines = [f"{schedule.name} first runs on {first:%a %Y-%m-%d %H:%M} {schedule.zone}."]
        lines += ["Keep `workbench dashboard` running, or have cron call `workbench schedule run-due`."]
        lines += [f"To try it now: workbench schedule run {schedule.name}"]
    if not schedule.destinations:
        lines += ["With no --to, it is sent nowhere. `workbench schedule history` lists its runs."]
    tell(options, row, *lines)


def schedule_list(options: Namespace) -> None:
    rows = opened(options)[1].schedules.listed()
    columns = "name job when zone to sends status runs last next_at"
    show(options, rows if options.format == "json" else list(map(brief, rows)), "There are no schedules.", columns)


def schedule_remove(options: Namespace) -> None:
    opened(options)[1].schedules.remove(options.name)
    tell(options, {"removed": options.name}, f"Removed {options.name}.")


def schedule_pause(options: Namespace) -> None:
    opened(options)[1].schedules.pause(options.name)
    tell(options, {"paused": options.name}, f"Paused {options.name}.")


def schedule_resume(options: Namespace) -> None:
    opened(options)[1].schedules.pause(options.name, is_paused=False)
    tell(options, {"resumed": options.name}, f"Resumed {options.name}.")


def schedule_run(options: Namespace) -> int:
    operations = opened(options)[1]
    run, deliveries = operations.run_now(options.name)
    lines = _lines_of(operations.runs.message(run["run_id"])) if run["seconds"] is not None else []
    return _outcome(options, [run], deliveries, *lines)


def schedule_run_due(options: Namespace) -> int:
    """With nothing due it prints nothing, as cron would mail that."""
    operations = opened(options)[1]
    return _outcome(options, operations.run_due(), operations.deliver_due())


def schedule_history(options: Namespace) -> None:
    columns = "run_id schedule cause attempt status due_at started_at seconds note"
    show(options, opened(options)[1].runs.history(options.name, options.limit), "Nothing has run.", columns)


def schedule_output(options: Namespace) -> None:
    if not (options.run.isdecimal() and len(options.run) < 16):
        raise UsageError("Give a run's number, which `workbench schedule history` lists.")
    message = opened(options)[1].runs.message(int(options.run))
    tell(options, message._asdict(), *_lines_of(message))


def _lines_of(message: Message) -> list[str]:
    return [*message.text.splitlines(), *[f"Its report is {message.report}"] * bool(message.report)]


def _outcome(options: Namespace, runs: list[Row], deliveries: list[Row], *lines: str) -> int:
    said = [f"Run {run['run_id']} of {run['schedule']}: {run['status']}." for run in runs]
    said += [f"To {one['destination']}: {outcome_of(one)}" for one in deliveries]
    tell(options, {"rows": runs, "deliveries": deliveries}, *lines, *said)
    return int(any(row["status"] not in ("ok", "delivered") for row in runs + deliveries))
