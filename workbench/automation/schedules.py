"""The list of schedules, and the moment at which each becomes a run."""

import math
import time

import msgspec

from workbench.automation.book import Book, check_name, dated
from workbench.automation.jobs import Schedule
from workbench.automation.timing import next_after
from workbench.errors import UsageError
from workbench.state import Row

_CORRECTION_SECONDS = 3 * 3600  # As in cron. After a smaller step back, what has run does not run again.


def schedule_in(row: Row) -> Schedule:
    return msgspec.json.decode(row["spec"], type=Schedule)


def brief(listed: Row) -> Row:
    """A row of `Schedules.listed` for a table."""
    job = " ".join([listed["job"], *(f"{name}={value}" for name, value in listed["parameters"].items())])
    runs = listed["max_runs"] and f"{listed['fired']} of {listed['max_runs']}"
    about = {"name": listed["name"], "job": job, "when": listed["when"], "zone": listed["zone"]}
    sends = ("text" if listed["with_text"] else "no text") if listed["destinations"] else None
    about |= {"to": ", ".join(listed["destinations"]), "sends": sends}
    return about | {"status": listed["status"], "runs": runs, "last": listed["last"], "next_at": listed["next_at"]}


class Schedules:
    def __init__(self, book: Book) -> None:
        self._book = book

    def add(self, schedule: Schedule, *, replace: bool = False, now: float | None = None) -> Row:
        """One that is replaced stays paused if it was, and its waiting runs follow the new one."""
        check_name(schedule.name)
        schedule.check()
        names = (self._book.named("destinations", name)["name"] for name in schedule.destinations)
        schedule.destinations = list(dict.fromkeys(names))
        next_at = next_after(schedule.when, schedule.zone, now or time.time())
        with self._book.changing() as database:
            old = database.execute("select is_paused from schedules where name = ?", [schedule.name]).fetchone()
            if old and not replace:
                raise UsageError(f'There is a schedule "{schedule.name}" already. Remove it, or add --replace.')
            is_paused, spec = bool(old and old["is_paused"]), msgspec.json.encode(schedule).decode()
            insert = "insert or replace into schedules (name, spec, is_paused, next_at) values (?, ?, ?, ?)"
            database.execute(insert, [schedule.name, spec, is_paused, None if is_paused else next_at])
        return _shown(self._book.named("schedules", schedule.name) | {"last": None})

    def remove(self, name: str) -> None:
        """With its hooks and the runs that wait. Its history stays."""
        name = self._book.named("schedules", name)["name"]
        with self._book.changing() as database:
            database.execute("delete from schedules where name = ?", [name])
            database.execute("delete from hooks where schedule = ?", [name])
            waiting = "where schedule = ? and status = 'queued'"
            cancelled = database.execute(f"select run_id from runs {waiting}", [name]).fetchall()
            database.execute(f"update runs set status = 'cancelled' {waiting}", [name])
        for (run_id,) in cancelled:
            self._book.payload(run_id).unlink(missing_ok=True)

    def pause(self, name: str, *, is_paused: bool = True) -> None:
        """What it missed while it was paused is not made up. Runs that were waiting go on when it is resumed."""
        schedule = schedule_in(row := self._book.named("schedules", name))
        if bool(row["is_paused"]) != is_paused:
            next_at = None if is_paused else _next(schedule, row["fired"], time.time())
            update = "update schedules set is_paused = ?, next_at = ? where name = ?"
            self._book.rows(update, is_paused, next_at, schedule.name)

    def listed(self) -> list[Row]:
        last = "select status from runs where schedule = name and finished_at is not null order by run_id desc limit 1"
        return list(map(_shown, self._book.rows(f"select *, ({last}) as last from schedules order by name")))

    def queue_due(self, now: float) -> None:
        """One transaction moves the time on and adds the run, so no other process can fire the same one.

        After downtime, the one run stands for all that were missed.
        """
        self._follow_clock(now)
        due = "select * from schedules where next_at <= ?"
        if not self._book.rows(due, now):
            return
        with self._book.changing() as database:
            for row in database.execute(due, [now]).fetchall():
                busy = "select 1 from runs where schedule = ?1 and cause = 'clock' and status in ('queued', 'running')"
                values = f"select ?1, ?2, 'clock', ?3 where not exists ({busy})"
                insert = f"insert into runs (schedule, spec, cause, due_at) {values}"
                fired = row["fired"] + database.execute(insert, [row["name"], row["spec"], row["next_at"]]).rowcount
                update = "update schedules set next_at = ?, fired = ? where name = ?"
                database.execute(update, [_next(schedule_in(dict(row)), fired, now), fired, row["name"]])

    def _follow_clock(self, now: float) -> None:
        """A time that was worked out by a clock far ahead would hold its schedule up until then."""
        for row in self._book.rows("select * from schedules where next_at > ?", later := now + _CORRECTION_SECONDS):
            schedule = schedule_in(row)
            if (_next(schedule, row["fired"], later) or math.inf) < row["next_at"]:
                update = "update schedules set next_at = ? where name = ? and next_at = ?"
                self._book.rows(update, _next(schedule, row["fired"], now), row["name"], row["next_at"])


def _next(schedule: Schedule, fired: int, now: float) -> float | None:
    return None if _is_finished(schedule, fired) else next_after(schedule.when, schedule.zone, now)


def _is_finished(schedule: Schedule, fired: int) -> bool:
    return schedule.max_runs is not None and fired >= schedule.max_runs


def _shown(row: Row) -> Row:
    schedule = schedule_in(row)
    status = "paused" if row["is_paused"] else "finished" if _is_finished(schedule, row["fired"]) else "active"
    state = {"status": status, "fired": row["fired"], "last": row["last"], "next_at": row["next_at"]}
    return msgspec.structs.asdict(schedule) | dated(state)
