"""The queue of runs, and their history."""

import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from workbench.archive.catalog import Catalog
from workbench.automation.book import Book, dated
from workbench.automation.jobs import Exit, RunFiles, Schedule, perform
from workbench.automation.log import Log
from workbench.automation.schedules import schedule_in
from workbench.automation.senders import Message
from workbench.config import load_config
from workbench.errors import NotFoundError, WorkbenchError
from workbench.files import private_file, unique_name, workbench_home
from workbench.formatting import printable_lines
from workbench.masking import masked
from workbench.scope import Scope
from workbench.state import Row, exclusively

MAX_QUEUED = 20

_KEPT = 100  # Of each schedule.
_RETRY_SECONDS = (60, 300, 900)
_OUTPUT_BYTES = 50_000
_ERASED = "Its output was erased when sessions were forgotten."
# A pause holds back all but a first try that was asked for by hand.
_DUE = """
    select *
    from runs
    where status = 'running' or (
        status = 'queued' and due_at <= ?
        and (schedule not in (select name from schedules where is_paused) or (cause = 'hand' and attempt = 1))
    )
    order by status desc, run_id
"""
_START = """
    update runs
    set status = 'running', started_at = ?, spec = coalesce((select spec from schedules where name = schedule), spec)
    where run_id = ? and status = 'queued'
"""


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

    def withdraw(self, run_id: int) -> None:
        """Unless it has begun."""
        self._book.changed("delete from runs where run_id = ? and status = 'queued'", run_id)

    def queue(self, database: sqlite3.Connection, schedule: Row, cause: str, payload: bytes) -> int:
        waiting = "select count(*) from runs where schedule = ? and status = 'queued'"
        if database.execute(waiting, [schedule["name"]]).fetchone()[0] >= MAX_QUEUED:
            raise QueueFullError(f"{MAX_QUEUED} runs of {schedule['name']} are waiting already.")
        insert = "insert into runs (schedule, spec, cause, due_at) values (?, ?, ?, ?)"
        run_id = database.execute(insert, [schedule["name"], schedule["spec"], cause, self._clock()]).lastrowid or 0
        if payload:
            private_file(self._book.payload(run_id)).write_bytes(payload)
        return run_id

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
                        try:
                            self._run(due[0], stop)
                        except KeyboardInterrupt:
                            self._interrupt(due[0])
                            raise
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
        if not (found := self._book.rows(query, name, run_id, limit)) and name:
            self._book.named("schedules", name)  # A removed schedule has a history, and a mistyped one is refused.
        return list(map(dated, found))

    def message(self, run_id: int, *, is_delivered: bool = False) -> Message:
        """A run's output and its report. Of those, a delivery has only what may leave without text, unless its
        schedule says otherwise."""
        if not (found := self._book.rows("select * from runs where run_id = ? and finished_at is not null", run_id)):
            raise NotFoundError(f"No run {run_id} has finished.")
        run, schedule, files = found[0], schedule_in(found[0]), self._files(found[0])
        report = files.folder / schedule.report_name if schedule.report_name and run["status"] == "ok" else None
        is_whole = schedule.with_text or not is_delivered
        if not is_whole and (schedule.needs_text or run["status"] == "failed"):
            said, report = [f"`workbench schedule output {run_id}` shows its output."], None
        elif not (report or files.output).exists():
            said, report = [_ERASED], None
        else:
            said = [_text_of(files.errors) * is_whole, _text_of(files.output)]
        text = printable_lines("\n".join(filter(None, [run["note"], *said])))
        return Message(schedule.name, run["status"], run["finished_at"], text, run_id, report, schedule.zone)

    def _run(self, queued: Row, stop: Event) -> None:
        if not self._book.changed(_START, self._clock(), queued["run_id"]):
            return
        (run,) = self._book.rows("select * from runs where run_id = ?", queued["run_id"])
        schedule, files = schedule_in(run), self._files(run)
        deadline, is_outdated = time.monotonic() + schedule.minutes * 60, False
        # A sync applies the retention rule. If it fails, so does the run.
        status = perform(["sync", "--no-index"], self._scope, files, deadline, stop) if self._may_expire() else Exit.OK
        if status == Exit.OK:
            forgotten = self._catalog.forgotten()
            scope = replace(self._scope, shows_text=schedule.has_text, zone=schedule.zone)
            status = perform(schedule.arguments(files.folder), scope, files, deadline, stop)
            if self._catalog.forgotten() != forgotten:
                is_outdated = self._may_quote(schedule, len(forgotten))
                files.errors.unlink(missing_ok=True)
        if is_outdated or (status is None and stop.is_set()):
            self._put_back(run)
        elif status is None:
            self._finish(run, "failed", f"It was stopped after {schedule.minutes:g} min.", may_retry=True)
        elif status == Exit.OK or (status == Exit.ALERT and schedule.is_check):
            self._finish(run, "alert" if status else "ok", None, may_retry=False)
        else:
            cause = _text_of(files.error_type)
            note = f"It failed with {cause if cause.isidentifier() else f'exit status {status}'}."
            self._finish(run, "failed", note, may_retry=status != Exit.MISTAKE)

    def _put_back(self, run: Row) -> None:
        again = "update runs set status = 'queued', started_at = null where run_id = ? and status = 'running'"
        if self._book.changed(again, run["run_id"]):
            self._clear(run)

    def _interrupt(self, run: Row) -> None:
        """Ctrl-C ends a run that was asked for by hand, and tells nobody. Any other starts again next time."""
        if run["cause"] != "hand":
            self._put_back(run)
            return
        ended = "update runs set status = 'failed', finished_at = ?, note = ? where run_id = ? and status = 'running'"
        self._book.changed(ended, self._clock(), "It was interrupted.", run["run_id"])
        private_file(self._files(run).output)

    def _may_expire(self) -> bool:
        with suppress(WorkbenchError, OSError):
            return not self._scope.is_disposable and bool(load_config(workbench_home()).retention_days)
        return True  # The sync will say what is wrong with the settings.

    def _may_quote(self, schedule: Schedule, known: int) -> bool:
        """Whether its output may hold what was forgotten while it ran."""
        return schedule.has_text or any(one.has_usage for one in self._catalog.tombstones()[known:])

    def _finish(self, run: Row, status: str, note: str | None, *, may_retry: bool) -> None:
        schedule, now = schedule_in(run), self._clock()
        private_file(self._files(run).output)
        with self._book.changing() as database:
            update = "update runs set status = ?, finished_at = ?, note = ? where run_id = ?"
            database.execute(update, [status, now, note, run["run_id"]])
            active = "select 1 from schedules where name = ? and not is_paused"
            if (
                database.execute(active, [schedule.name]).fetchone()
                and may_retry
                and run["attempt"] <= schedule.retries
            ):
                self._retry(database, run, now + _RETRY_SECONDS[min(run["attempt"], len(_RETRY_SECONDS)) - 1])
            elif status != "ok" or schedule.always or not (schedule.is_check or schedule.job == "sync"):
                for destination in schedule.destinations:
                    queue_delivery(database, destination, run["run_id"], now)
            self._prune(database, schedule.name)
        self._book.payload(run["run_id"]).unlink(missing_ok=True)
        level = {"ok": "info", "alert": "warning"}.get(status, "error")
        self._log.write(level, "schedule", f"Run {run['run_id']} of {schedule.name}: {status}. {note or ''}".strip())

    def _retry(self, database: sqlite3.Connection, run: Row, at: float) -> None:
        insert = "insert into runs (schedule, spec, cause, attempt, due_at) values (?, ?, ?, ?, ?)"
        again = database.execute(insert, [run["schedule"], run["spec"], run["cause"], run["attempt"] + 1, at])
        if (payload := self._book.payload(run["run_id"])).exists():
            shutil.copyfile(payload, private_file(self._book.payload(again.lastrowid or 0)))

    def _prune(self, database: sqlite3.Connection, name: str) -> None:
        old = """
            select *
            from runs
            where run_id in (select run_id from runs where schedule = ? order by run_id desc limit -1 offset ?)
                and status not in ('queued', 'running')
                and not exists (select 1 from deliveries where deliveries.run_id = runs.run_id and status = 'pending')
        """
        for run in database.execute(old, [name, _KEPT]).fetchall():
            own = "from deliveries where run_id = ?"
            database.execute(f"delete from attempts where delivery_id in (select delivery_id {own})", [run["run_id"]])
            database.execute(f"delete {own}", [run["run_id"]])
            database.execute("delete from runs where run_id = ?", [run["run_id"]])
            self._clear(dict(run))

    def _files(self, run: Row) -> RunFiles:
        own, text = (self._catalog.outputs(has_text=one) for one in (schedule_in(run).has_text, True))
        return RunFiles(own / str(run["run_id"]), text / str(run["run_id"]), self._book.payload(run["run_id"]))

    def _clear(self, run: Row) -> None:
        for folder in ((files := self._files(run)).folder, files.text_folder):
            shutil.rmtree(folder, ignore_errors=True)


def _text_of(path: Path) -> str:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return str(masked(file.read(_OUTPUT_BYTES).decode(errors="replace"))).strip()
    return ""
