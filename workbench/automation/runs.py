"""The queue of runs, and their history."""

import shutil
import sqlite3
from collections.abc import Callable
from pathlib import Path
from threading import Event

from workbench.archive.catalog import Catalog
from workbench.automation.book import Book, dated
from workbench.automation.jobs import OUTPUT, PAYLOAD, Schedule, perform
from workbench.automation.log import Log
from workbench.automation.schedules import schedule_in
from workbench.automation.senders import Message
from workbench.errors import NotFoundError, WorkbenchError
from workbench.files import private_file, unique_name
from workbench.formatting import printable_lines
from workbench.masking import masked
from workbench.scope import Scope
from workbench.state import Row, exclusively

MAX_QUEUED = 20

_KEPT = 100  # Of each schedule.
_RETRY_SECONDS = (60, 300, 900)
_OUTPUT_BYTES = 50_000
_DUE = "select * from runs where status = 'running' or (status = 'queued' and due_at <= ?) order by status desc, run_id"


class QueueFullError(WorkbenchError):
    pass


def queue_delivery(database: sqlite3.Connection, destination: str, run_id: int | None, now: float) -> str:
    insert = "insert into deliveries (delivery_id, destination, run_id, created_at, next_at) values (?, ?, ?, ?, ?)"
    database.execute(insert, [delivery_id := f"msg_{unique_name()}", destination, run_id, now, now])
    return delivery_id


class Runs:
    def __init__(self, book: Book, scope: Scope, catalog: Catalog, log: Log, clock: Callable[[], float]) -> None:
        self._book, self._scope, self._catalog, self._log, self._clock = book, scope, catalog, log, clock

    def request(self, name: str) -> int:
        schedule = self._book.named("schedules", name)
        with self._book.changing() as database:
            return self.queue(database, schedule, "hand", b"")

    def queue(self, database: sqlite3.Connection, schedule: Row, cause: str, payload: bytes) -> int:
        waiting = "select count(*) from runs where schedule = ? and status = 'queued'"
        if database.execute(waiting, [schedule["name"]]).fetchone()[0] >= MAX_QUEUED:
            raise QueueFullError(f"{MAX_QUEUED} runs of {schedule['name']} are waiting already.")
        insert = "insert into runs (schedule, spec, cause, due_at) values (?, ?, ?, ?) returning *"
        run = dict(database.execute(insert, [schedule["name"], schedule["spec"], cause, self._clock()]).fetchone())
        if payload:
            private_file(self._folder(run) / PAYLOAD).write_bytes(payload)
        return int(run["run_id"])

    def work(self, stop: Event, on_wait: Callable[[], None]) -> list[Row]:
        """Do all that are due, one at a time, and return them. `on_wait` is called while another process does."""
        done: list[Row] = []
        if self._book.rows(_DUE, self._clock()):
            with exclusively(self._book.path.with_name("runs.lock"), on_wait):
                while not stop.is_set() and (due := self._book.rows(_DUE, self._clock())):
                    # With the lock in hand, one that is marked as running has lost its process.
                    if due[0]["status"] == "running":
                        self._finish(due[0], "failed", "Its process was killed.", may_retry=True)
                    else:
                        self._run(due[0], stop)
                    done += self.history(run_id=due[0]["run_id"])
        return done

    def history(self, name: str | None = None, limit: int = 50, run_id: int | None = None) -> list[Row]:
        query = """
            select run_id, schedule, cause, attempt, status, due_at, started_at,
                round(finished_at - started_at, 1) as seconds, note
            from runs
            where schedule = coalesce(?, schedule) and run_id = coalesce(?, run_id)
            order by run_id desc
            limit ?
        """
        return list(map(dated, self._book.rows(query, name, run_id, limit)))

    def message(self, run_id: int) -> Message:
        """A run's output and its report."""
        if not (found := self._book.rows("select * from runs where run_id = ? and finished_at is not null", run_id)):
            raise NotFoundError(f"No run {run_id} has finished.")
        run, schedule, folder = found[0], schedule_in(found[0]), self._folder(found[0])
        try:
            with (folder / OUTPUT).open("rb") as file:
                output = masked(file.read(_OUTPUT_BYTES).decode(errors="replace"))
        except FileNotFoundError:
            raise NotFoundError(f"The output of run {run_id} was erased when sessions were forgotten.") from None
        text = printable_lines("\n".join(filter(None, [run["note"], output.strip()])))
        report = folder / schedule.report_name if schedule.report_name and run["status"] == "ok" else None
        return Message(schedule.name, run["status"], run["finished_at"], text, run_id, report)

    def _run(self, run: Row, stop: Event) -> None:
        schedule, forgotten = schedule_in(run), self._catalog.forgotten()
        update = "update runs set status = ?, started_at = ? where run_id = ? and status = ? returning 1"
        if not self._book.rows(update, "running", self._clock(), run["run_id"], "queued"):
            return
        status = perform(schedule, self._scope, self._folder(run), stop)
        is_outdated = self._catalog.forgotten() != forgotten and self._may_quote(schedule, len(forgotten))
        if is_outdated:
            shutil.rmtree(self._folder(run), ignore_errors=True)
        if is_outdated or (status is None and stop.is_set()):
            self._book.rows(update, "queued", None, run["run_id"], "running")
        elif status is None:
            self._finish(run, "failed", f"It was stopped after {schedule.minutes:g} min.", may_retry=True)
        else:
            outcome = "ok" if status == 0 else "alert" if status == 1 and schedule.is_check else "failed"
            self._finish(run, outcome, None, may_retry=outcome == "failed" and status != 2)

    def _may_quote(self, schedule: Schedule, known: int) -> bool:
        """Whether its output may hold what was forgotten while it ran."""
        return schedule.has_text or any(one.has_usage for one in self._catalog.tombstones()[known:])

    def _finish(self, run: Row, status: str, note: str | None, *, may_retry: bool) -> None:
        schedule, now = schedule_in(run), self._clock()
        private_file(self._folder(run) / OUTPUT)
        with self._book.changing() as database:
            update = "update runs set status = ?, finished_at = ?, note = ? where run_id = ?"
            database.execute(update, [status, now, note, run["run_id"]])
            is_listed = database.execute("select 1 from schedules where name = ?", [schedule.name]).fetchone()
            if is_listed and may_retry and run["attempt"] <= schedule.retries:
                self._retry(database, run, now + _RETRY_SECONDS[min(run["attempt"], len(_RETRY_SECONDS)) - 1])
            elif status != "ok" or schedule.always or not (schedule.is_check or schedule.job == "sync"):
                for destination in schedule.destinations:
                    queue_delivery(database, destination, run["run_id"], now)
            self._prune(database, schedule.name)
        level = {"ok": "info", "alert": "warning"}.get(status, "error")
        self._log.write(level, "schedule", f"Run {run['run_id']} of {schedule.name}: {status}. {note or ''}".strip())

    def _retry(self, database: sqlite3.Connection, run: Row, at: float) -> None:
        insert = "insert into runs (schedule, spec, cause, attempt, due_at) values (?, ?, ?, ?, ?) returning *"
        again = database.execute(
            insert, [run["schedule"], run["spec"], run["cause"], run["attempt"] + 1, at]
        ).fetchone()
        if (payload := self._folder(run) / PAYLOAD).exists():
            shutil.copyfile(payload, private_file(self._folder(dict(again)) / PAYLOAD))

    def _prune(self, database: sqlite3.Connection, name: str) -> None:
        old = """
            delete from runs
            where run_id in (select run_id from runs where schedule = ? order by run_id desc limit -1 offset ?)
                and status not in ('queued', 'running')
                and not exists (select 1 from deliveries where deliveries.run_id = runs.run_id and status = 'pending')
            returning *
        """
        for run in database.execute(old, [name, _KEPT]).fetchall():
            own = "from deliveries where run_id = ?"
            database.execute(f"delete from attempts where delivery_id in (select delivery_id {own})", [run["run_id"]])
            database.execute(f"delete {own}", [run["run_id"]])
            shutil.rmtree(self._folder(dict(run)), ignore_errors=True)

    def _folder(self, run: Row) -> Path:
        return self._catalog.outputs(has_text=schedule_in(run).has_text) / str(run["run_id"])
