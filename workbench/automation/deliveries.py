"""Destinations, and the stored deliveries to them. Each is tried until it arrives, at least once."""

from collections.abc import Callable
from threading import Event

import msgspec

from workbench.automation.book import Book, check_name, dated
from workbench.automation.log import Log
from workbench.automation.runs import Runs, queue_delivery
from workbench.automation.schedules import schedule_in
from workbench.automation.senders import Destination, Message, SendError, send
from workbench.errors import NotFoundError, UsageError
from workbench.state import Row, exclusively

WAIT_SECONDS = (2, 10, 60, 300, 1800, 7200, 21_600, 43_200, 86_400)

_DUE = "select * from deliveries where status = 'pending' and next_at <= ? order by next_at"


class Deliveries:
    def __init__(self, book: Book, runs: Runs, log: Log, clock: Callable[[], float]) -> None:
        self._book, self._runs, self._log, self._clock = book, runs, log, clock

    def add_destination(self, name: str, destination: Destination, *, replace: bool = False) -> None:
        check_name(name)
        insert = f"insert or {'replace' if replace else 'ignore'} into destinations values (?, ?)"
        if not self._book.changed(insert, name, msgspec.json.encode(destination).decode()):
            raise UsageError(f'There is a destination "{name}" already. Remove it, or add --replace.')

    def remove_destination(self, name: str) -> None:
        name = self._book.named("destinations", name)["name"]
        with self._book.changing() as database:
            for schedule in map(schedule_in, map(dict, database.execute("select * from schedules"))):
                if name.lower() in map(str.lower, schedule.destinations):
                    raise UsageError(f"The schedule {schedule.name} delivers there. Remove or replace it first.")
            database.execute("delete from destinations where name = ?", [name])
            withdraw = "update deliveries set status = 'withdrawn', next_at = null"
            database.execute(f"{withdraw} where destination = ? and status = 'pending'", [name])

    def destinations(self) -> list[Row]:
        """Without their secrets."""
        found = {row["name"]: _destination_in(row) for row in self._book.rows("select * from destinations order by 1")}
        return [{"name": name, "kind": one.kind, "target": one.shown} for name, one in found.items()]

    def test(self, name: str) -> Row:
        """Send a short message, once."""
        name = self._book.named("destinations", name)["name"]
        with self._book.changing() as database:
            delivery_id = queue_delivery(database, name, None, self._clock())
        return self._send_now(delivery_id)

    def retry(self, delivery_id: str) -> Row:
        """Send it now, whatever became of it. If that fails, the waits start over."""
        again = "update deliveries set status = 'pending', next_at = ?, failures = 0 where delivery_id = ?"
        if not (delivery_id.isascii() and self._book.changed(again, self._clock(), delivery_id)):
            raise NotFoundError(f'There is no delivery "{delivery_id}".')
        return self._send_now(delivery_id)

    def work(self, stop: Event, on_wait: Callable[[], None], only: str | None = None) -> list[Row]:
        """Try each that is due, and return them. `on_wait` is called while another process does."""
        done: list[Row] = []
        if self._book.rows(_DUE, self._clock()):
            with exclusively(self._book.path.with_name("deliveries.lock"), on_wait):
                for delivery in self._book.rows(_DUE, self._clock()):
                    if not stop.is_set() and only in (None, delivery["delivery_id"]):
                        self._attempt(delivery)
                        done += self.listed(delivery_id=delivery["delivery_id"])
        return done

    def listed(self, limit: int = 50, delivery_id: str | None = None) -> list[Row]:
        """The newest first, each with its `attempts`."""
        query = """
            select delivery_id, destination, coalesce(schedule, 'test') as schedule, run_id, deliveries.status,
                created_at, next_at
            from deliveries
            left join runs using (run_id)
            where delivery_id = coalesce(?, delivery_id)
            order by deliveries.rowid desc
            limit ?
        """
        attempts = "select at, outcome from attempts where delivery_id = ? order by rowid"
        return [
            dated(row) | {"attempts": list(map(dated, self._book.rows(attempts, row["delivery_id"])))}
            for row in self._book.rows(query, delivery_id, limit)
        ]

    def _send_now(self, delivery_id: str) -> Row:
        self.work(Event(), lambda: None, delivery_id)
        return self.listed(delivery_id=delivery_id)[0]

    def _attempt(self, delivery: Row) -> None:
        run_id, failures, next_at = delivery["run_id"], delivery["failures"], None
        try:
            destination = _destination_in(self._book.named("destinations", delivery["destination"]))
            test = Message("test", "test", delivery["created_at"], "This destination works.")
            message = self._runs.message(run_id, is_delivered=True) if run_id else test
            status, outcome = "delivered", send(destination, message, delivery["delivery_id"])
        except NotFoundError as error:
            status, outcome = "withdrawn", str(error)
        except SendError as error:
            if run_id and failures < len(WAIT_SECONDS) and not error.is_final:
                next_at = self._clock() + max(WAIT_SECONDS[failures], error.wait_seconds)
            status, outcome, failures = "pending" if next_at else "failed", str(error), failures + 1
        outcome = outcome[:300].encode(errors="replace").decode()
        with self._book.changing() as database:
            database.execute("insert into attempts values (?, ?, ?)", [delivery["delivery_id"], self._clock(), outcome])
            update = "update deliveries set status = ?, next_at = ?, failures = ? where delivery_id = ?"
            database.execute(update, [status, next_at, failures, delivery["delivery_id"]])
        level = {"delivered": "info", "failed": "error"}.get(status, "warning")
        self._log.write(
            level, "delivery", f"{delivery['delivery_id']} to {delivery['destination']}: {status}. {outcome}"
        )


def outcome_of(delivery: Row) -> str:
    """Its status, and the answer to its last attempt if it has had one."""
    return " ".join([f"{delivery['status'].capitalize()}.", *(one["outcome"] for one in delivery["attempts"][-1:])])


def _destination_in(row: Row) -> Destination:
    return msgspec.json.decode(row["spec"], type=Destination)
