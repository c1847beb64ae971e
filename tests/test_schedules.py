"""Schedules, their runs and deliveries, and inbound hooks. The receivers are real servers on loopback."""

import hmac
import json
import shlex
import signal
import subprocess
import threading
import time
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zoneinfo import ZoneInfo

import nbformat
import psutil
import pytest
from aiosmtpd.controller import Controller
from browsing import WORKBENCH, fetch, serving
from hypothesis import given
from hypothesis import strategies as st
from loopback import free_ports, until
from test_forget import holders, private
from transcripts import Claude

import workbench
from workbench.automation.deliveries import outcome_of
from workbench.automation.jobs import Schedule
from workbench.automation.operations import Operations
from workbench.automation.senders import destination_at
from workbench.automation.timing import cron_of, next_after
from workbench.cost.selection import Selection

BERLIN = "Europe/Berlin"


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def operations(clock):
    return Operations(workbench.open(sync=False), clock)


@pytest.fixture
def receiver():
    """Answers with each of its `statuses` in turn, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/private-path"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mailbox():
    class Box:
        def __init__(self):
            self.refusals, self.mails = 0, []

        async def handle_DATA(self, _server, _session, envelope):
            if self.refusals:
                self.refusals -= 1
                return "451 Try again later"
            self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    (port,) = free_ports(1)
    (controller := Controller(box := Box(), hostname="127.0.0.1", port=port)).start()
    box.url = f"smtp://127.0.0.1:{port}"
    yield box
    controller.stop()


@pytest.fixture
def out(operations, tmp_path):
    """The folder of the destination `out`."""
    (folder := tmp_path / "out").mkdir()
    operations.deliveries.add_destination("out", destination_at(str(folder)))
    return folder


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def notebook(path, code):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), path)
    return str(path)


def signature(secret, name, seconds, body):
    """By the Standard Webhooks specification."""
    digest = hmac.digest(b64decode(secret.removeprefix("whsec_")), f"{name}.{seconds}.".encode() + body, "sha256")
    return f"v1,{b64encode(digest).decode()}"


@pytest.mark.parametrize(
    ("when", "cron"),
    [
        ("daily 09:00", "0 9 * * *"), ("Weekdays at 8.30", "30 8 * * 1-5"), ("every Monday 9am", "0 9 * * 1"),
        ("thu, mon 5:15 PM", "15 17 * * 1,4"), ("weekly on sundays 12am", "0 0 * * 0"), ("0730", "30 7 * * *"),
        ("monthly 6:00", "0 6 1 * *"), ("*/5  * * * *", "*/5 * * * *"), ("manual", None),
        ("mon-fri 9:00", "0 9 * * 1,2,3,4,5"), ("fri to mon 9", "0 9 * * 0,1,5,6"), ("9am monday", "0 9 * * 1"),
        ("weekends 10:00", "0 10 * * 0,6"), ("every hour", "0 * * * *"), ("daily noon", "0 12 * * *"),
        ("@daily", "0 0 * * *"), ("monthly 15 9:00", "0 9 15 * *"), ("9am on the 15th of each month", "0 9 15 * *"),
        ("monthly at 15", "0 15 1 * *"), ("monthly last 6pm", "0 18 L * *"), ("every 15 minutes", "*/15 * * * *"),
        ("every 6h", "0 */6 * * *"), ("9am mon tue wed thu", "0 9 * * 1,2,3,4"), ("9 thu", "0 9 * * 4"),
    ],
)  # fmt: skip
def test_a_time_is_read_as_people_type_it(when, cron):
    assert cron_of(when) == cron


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a cost --when daily", "Add a time"), ("a cost --when 25:00", "no time of day"),
        ("a cost --when mnday9:00", "no day"), ("a cots --when 9:00", 'Did you mean "cost"'),
        ("a cost --when 9:00 -p periode=7d", 'Did you mean "period"'),
        ("a cost --when 9:00 -p period=7", "not a range"),
        ("a sync --when 9:00 --to nobody", "no destination"), ("../a sync --when 9:00", "cannot be a name"),
        ("a cost --when 'monthly 15'", "Add a time"), ("a cost --when 'every 15'", "time or an interval"),
        ("a cost --when 'every 7 minutes'", "uneven"), ("a cost --when 'monthly 31 9:00'", "no day of every month"),
        ("a budget-check --when 9:00", "-p limit=USD"), ("a budget-check --when 9:00 -p limit=abc", "not a number"),
        ("a budget-check --when 9:00 -p limit=5 -p period=fortnight", "day, week, month"),
        ("a learning-review --when 9:00 -p limit=abc", "whole number"),
        ("a learning-review --when 9:00 -p since=soon", "soon"), ("a ledger-check --when 9:00 -p store=x", "no ledger"),
        ("a sessions --when 9:00 --to out", "--with-text"), ("a learning-review --when 9:00 --to out", "--with-text"),
    ],
)  # fmt: skip
def test_a_schedule_that_could_not_run_is_refused(arguments, cause, run):
    ran = run("schedule", "add", *shlex.split(arguments))
    assert (ran.status, cause in ran.err, run("schedule", "list", "--json").json["rows"]) == (2, True, [])


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("last-week", (2, 23), (3, 1)), ("Last month", (2, 1), (2, 28)), ("yesterday", (3, 1), (3, 1)),
     ("2026-02", (2, 1), (2, 28)), ("20260203", (2, 3), (2, 3)), ("2026.1.5..2026-02", (1, 5), (2, 28))],
)  # fmt: skip
def test_a_report_can_cover_the_last_whole_period(name, first, last):
    chosen = Selection.parse("UTC", range=name, now=datetime(2026, 3, 2, 9, tzinfo=UTC))
    assert (chosen.since, chosen.until) == (date(2026, *first), date(2026, *last))


@pytest.mark.parametrize(
    ("start", "expected"),
    [("2026-03-28", ["28 01:30", "29 01:00", "30 00:30"]), ("2026-10-24", ["24 00:30", "25 00:30", "26 01:30"])],
)
def test_half_past_two_fires_once_on_both_nights_that_the_clocks_change(start, expected, operations):
    now = datetime.fromisoformat(f"{start}T00:00Z").timestamp()
    operations.schedules.add(Schedule(name="night", job="sync", zone=BERLIN, when="daily 02:30"), now=now)
    for quarter in range(4 * 72 - 8):
        operations.schedules.queue_due(now + quarter * 900)
        operations.book.rows("update runs set status = 'ok'")
    assert [f"{run['due_at']:%d %H:%M}" for run in reversed(operations.runs.history())] == expected


@given(
    st.sampled_from([BERLIN, "America/Santiago", "Australia/Lord_Howe", "UTC"]), st.times(), st.integers(0, 365 * 96)
)
def test_a_daily_time_comes_once_on_each_day(zone, at, quarter):
    moments = [datetime(2026, 1, 1, tzinfo=UTC).timestamp() + quarter * 900]
    for _ in range(4):
        moments.append(next_after(f"daily {at:%H:%M}", zone, moments[-1]))
    days = [datetime.fromtimestamp(one, ZoneInfo(zone)).date() for one in moments[1:]]
    assert moments[0] < moments[1]
    assert days == [days[0] + timedelta(days=number) for number in range(4)]


def test_downtime_gives_one_run_and_a_limit_or_a_pause_none(operations, clock, run):
    operations.schedules.add(Schedule(name="twice", job="sync", zone="UTC", when="hourly", max_runs=2))
    operations.schedules.add(Schedule(name="paused", job="sync", zone="UTC", when="hourly"))
    run("schedule", "pause", "Paused")
    clock.now += 5 * 86400
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: operations.run_due(), range(4)))
    assert [(one["schedule"], one["status"]) for one in operations.runs.history()] == [("twice", "ok")]
    for step in (-86400, 2 * 86400, 86400):  # Also a clock that is set back.
        clock.now += step
        operations.run_due()
    listed = run("schedule", "list", "--json").json["rows"]
    assert [(one["status"], one["fired"]) for one in listed] == [("paused", 0), ("finished", 2)]
    assert "Found 0 files" in run("schedule", "output", "2").out


def test_a_run_is_stopped_tried_again_and_then_reported(operations, clock, tmp_path, out):
    code = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    slow = Schedule(name="slow", job=notebook(tmp_path / "slow.ipynb", code), zone="UTC", minutes=0.2, retries=1)
    slow.destinations, slow.with_text = ["out"], True
    operations.schedules.add(slow)
    operations.runs.request("slow")
    assert [one["note"] for one in operations.run_due()] == ["It was stopped after 0.2 min."]
    kernel = int((tmp_path / "pid").read_text())
    until(lambda: has_ended(kernel))
    assert operations.run_due() == operations.deliver_due() == []

    clock.now += 61
    operations.book.rows("update runs set status = 'running' where attempt = 2")  # As a killed server leaves it.
    assert [(one["attempt"], one["status"]) for one in operations.run_due()] == [(2, "failed")]
    operations.deliver_due()
    assert [path.read_text() for path in out.iterdir()] == ["Workbench: slow failed\n\nIts process was killed.\n"]


def test_a_check_speaks_only_when_something_is_wrong(home, run, receiver):
    Claude(start=datetime.now(UTC), cwd="/code/<!channel>").reply("a", tokens=(200_000, 0, 0, 0)).write(home)
    run("destination", "add", "chat", receiver.url, "--slack")
    for name, limit in (("calm", 1000), ("tight", 0.5)):
        run(
            "schedule",
            "add",
            name,
            "budget-check",
            "--when=manual",
            "--to=chat",
            f"-plimit={limit}",
            "-pproject=<!channel>",
        )
    assert [run("schedule", "run", name).status for name in ("calm", "tight")] == [0, 1]
    (text,) = [json.loads(body)["text"] for _, body in receiver.calls]
    assert (text.startswith("Workbench: tight needs attention"), "$1.00" in text, "<" in text) == (True, True, False)
    assert "private-path" not in run("destination", "list").out + run("delivery", "list").out


def test_a_delivery_backs_off_gives_up_and_can_be_sent_by_hand(operations, clock, receiver, run):
    operations.deliveries.add_destination("hook", destination_at(receiver.url))
    operations.schedules.add(Schedule(name="s", job="sync", zone="UTC", destinations=["hook"], always=True))
    receiver.statuses = [500] * 10 + [410]
    (delivery,), waits = operations.run_now("s")[1], []
    while delivery["next_at"]:
        assert operations.deliver_due() == []
        waits.append(round(delivery["next_at"].timestamp() - clock.now))
        clock.now += waits[-1] + 0.01
        (delivery,) = operations.deliver_due()
    assert (waits, delivery["status"]) == ([2, 10, 60, 300, 1800, 7200, 21_600, 43_200, 86_400], "failed")
    assert [run("delivery", "retry", delivery["delivery_id"]).out for _ in "ab"] == [
        "Failed. HTTP 410\n",
        "Delivered. HTTP 200\n",
    ]
    assert {headers["webhook-id"] for headers, _ in receiver.calls} == {delivery["delivery_id"]}
    assert (run("destination", "test", "hook").status, run("destination", "remove", "hook").status) == (0, 2)


def test_a_report_arrives_once_after_two_failures_a_restart_and_with_two_servers(
    home, tmp_path, run, receiver, mailbox
):
    Claude().user("The plan for Wombat").reply("a", tokens=(1_000_000, 0, 0, 0)).write(home)
    receiver.statuses, mailbox.refusals = [503, 503], 2
    secret = run("destination", "add", "hook", receiver.url, "--json").json["secret"]
    run("destination", "add", "mail", mailbox.url, "--to", "lead@example.test; ops@example.test")
    run("schedule", "add", "weekly", "cost", "--when", "mon 09:00", "-p", "period=all", "--to", "hook,mail")
    operations = Operations(workbench.open(sync=False))

    def attempts():
        return [[attempt["outcome"] for attempt in one["attempts"]] for one in operations.deliveries.listed()]

    with serving(tmp_path, "dashboard", "--port", "0"), serving(tmp_path, "dashboard", "--port", "0"):
        operations.book.rows("update schedules set next_at = ?", time.time() + 1)
        until(lambda: list(map(len, attempts())) == [2, 2])
    assert not mailbox.mails
    with serving(tmp_path, "dashboard", "--port", "0"):
        until(lambda: list(map(len, attempts())) == [3, 3])

    assert attempts() == [[*["SMTP 451 Try again later"] * 2, "Sent"], ["HTTP 503", "HTTP 503", "HTTP 200"]]
    assert len(operations.runs.history()) == 1
    (headers, body), (mail,) = receiver.calls[-1], mailbox.mails
    assert headers["webhook-signature"] == signature(secret, headers["webhook-id"], headers["webhook-timestamp"], body)
    report = b64decode(json.loads(body)["data"]["report"]["base64"])
    assert next(mail.iter_attachments()).get_payload(decode=True) == report
    assert (b"$5.00" in report, b"Wombat" in report, "Cost: $5.00" in mail.get_body().get_content()) == (
        True,
        False,
        True,
    )
    assert mail["To"] == "lead@example.test, ops@example.test"


def test_forgetting_reaches_saved_reports_and_waiting_deliveries(home, tmp_path, run, receiver, operations, clock):
    private().write(home)
    receiver.statuses = [500]
    run("destination", "add", "hook", receiver.url)
    run("schedule", "add", "list", "sessions", "--when", "manual", "-pread=s1", "--as=md", "--to=hook", "--with-text")
    run("schedule", "run", "list")
    assert any("outputs" in str(path) for path in holders(tmp_path))

    assert run("forget", "s1", "--yes").status == 0

    clock.now += 600
    assert holders(tmp_path) == []
    assert [one["status"] for one in operations.deliver_due()] == ["delivered"]
    sent = json.loads(receiver.calls[1][1])["data"]
    assert (sent["text"], sent["report"]) == ("Its output was erased when sessions were forgotten.", None)


def test_forgetting_spares_a_waiting_payload_and_a_waiting_alert(home, tmp_path, run, operations, out):
    private().write(home)
    operations.schedules.add(Schedule(name="check", job="ledger-check", zone="UTC", destinations=["out"]))
    job = notebook(tmp_path / "echo.ipynb", "import os; print(open(os.environ['WORKBENCH_PAYLOAD']).read())")
    operations.schedules.add(Schedule(name="echo", job=job, zone="UTC", format="md"))
    (tmp_path / "workbench/ledger/ledger").mkdir(parents=True)
    (tmp_path / "workbench/ledger/ledger/events.jsonl").write_text("damaged\n")
    operations.runs.request("check")
    operations.run_due()
    operations.hooks.receive("h", {"Authorization": f"Bearer {operations.hooks.add('h', 'echo')}"}, b"build 7")

    assert run("forget", "s1", "--yes").status == 0

    operations.run_due()
    operations.deliver_due()
    assert operations.runs.message(2).report.read_text().strip() == "build 7"
    assert list((tmp_path / "workbench/payloads").iterdir()) == []
    assert [path.read_text() for path in out.iterdir()] == [
        "Workbench: check needs attention\n\nIts output was erased when sessions were forgotten.\n"
    ]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_ends_with_its_runner(ending, tmp_path, run):
    code = "import os, time; print(os.getpid(), os.getppid(), file=open('pids', 'w'), flush=True); time.sleep(60)"
    run("schedule", "add", "slow", notebook(tmp_path / "slow.ipynb", code), "--when=manual")
    with subprocess.Popen([*WORKBENCH, "schedule", "run", "slow"]) as runner:
        pids = until(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text().split())
        runner.send_signal(ending)
    assert until(lambda: all(has_ended(int(pid)) for pid in pids), 10)


@pytest.mark.parametrize(("is_due", "left"), [(False, ("hand", "failed")), (True, ("clock", "queued"))])
def test_ctrl_c_is_no_failure_to_retry_or_deliver(is_due, left, operations, clock, out, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("workbench.automation.runs.perform", interrupt)
    operations.schedules.add(Schedule(name="s", job="sync", zone="UTC", when="hourly", destinations=["out"]))
    clock.now += 3600
    if is_due:
        operations.schedules.queue_due(clock.now)
    with pytest.raises(KeyboardInterrupt):
        operations.run_now("s")
    assert [(one["cause"], one["status"]) for one in operations.runs.history()] == [left]
    assert operations.deliveries.listed() == []


def test_without_the_flag_only_an_errors_type_is_delivered(tmp_path, run, operations, out):
    job = notebook(tmp_path / "bad.ipynb", "raise KeyError('wombat')")
    assert "--with-text" in run("schedule", "add", "bad", job, "--when=manual", "--to=out").err
    run("schedule", "add", "bad", job, "--when=manual", "--to=out", "--with-text", "--retries=0")
    assert "wombat" in run("schedule", "run", "bad").out
    assert "wombat" in next(out.iterdir()).read_text()
    operations.book.rows("update runs set spec = json_set(spec, '$.with_text', json('false'))")
    run("delivery", "retry", operations.deliveries.listed()[0]["delivery_id"])
    assert next(out.iterdir()).read_text() == (
        "Workbench: bad failed\n\nIt failed with KeyError.\n`workbench schedule output 1` shows its output.\n"
    )


def test_a_check_that_cannot_run_is_no_alert_and_its_file_has_the_schedules_date(operations, clock, out, configure):
    clock.now = datetime(2026, 3, 1, 23, tzinfo=UTC).timestamp()
    check = Schedule(name="b", job="budget-check", zone="Asia/Tokyo", parameters={"limit": "5"}, retries=0)
    check.destinations = ["out"]
    operations.schedules.add(check)
    configure("wombat = [")
    assert operations.run_now("b")[0]["status"] == "failed"
    assert "config.toml" in operations.runs.message(1).text
    assert [(path.name, "config.toml" in path.read_text()) for path in out.iterdir()] == [("b-2026-03-02-1.txt", False)]


def test_retention_is_applied_before_a_run(home, tmp_path, run, configure):
    Claude(start=datetime.now(UTC) - timedelta(days=40)).user("The plan for Wombat").reply("a").write(home)
    configure("retention_days = 30")
    job = notebook(tmp_path / "all.ipynb", "import workbench; print(workbench.open().sql('from messages').rows())")
    run("schedule", "add", "all", job, "--when=manual", "--as=md")
    assert run("schedule", "run", "all").status == 0
    assert [path.read_text().strip() for path in tmp_path.rglob("all.md")] == ["[]"]


def test_a_pause_holds_retries_and_outlasts_a_replacement_which_they_follow(operations, clock, run):
    run("schedule", "add", "s", "ledger-check", "--when=hourly")
    operations.runs.request("s")
    operations.book.rows("update runs set status = 'running'")  # As a killed server leaves it.
    operations.run_due()
    run("schedule", "pause", "s")
    assert "still paused" in run("schedule", "add", "s", "sync", "--when=daily 9:00", "--replace").out
    clock.now += 61
    assert operations.run_due() == []
    assert [(one["status"], one["next_at"]) for one in operations.schedules.listed()] == [("paused", None)]
    run("schedule", "add", "s", "sync", "--when=manual", "--replace")
    run("schedule", "resume", "s")
    assert [(one["attempt"], one["status"]) for one in operations.run_due()] == [(2, "ok")]
    assert "Found 0 files" in operations.runs.message(2).text


def test_lists_and_destinations_drop_nothing_silently(run, out):
    assert "Only a mail server" in run("destination", "add", "a", out, "--to", "lead@example.test").err
    run("destination", "add", "m", "smtp://127.0.0.1:1", "--to", '"Lead, The" <lead@example.test>, O <o@example.test>')
    assert run("destination", "list", "--json").json["rows"][0]["target"] == "lead@example.test, o@example.test"
    run("schedule", "add", "s", "cost", "--when=9:00", "--to=out", "--tz", BERLIN)
    assert f",{BERLIN},out,no text," in run("schedule", "list", "--csv").out
    assert ("Nothing has run" in run("schedule", "history", "s").out, run("schedule", "history", "x").status) == (
        True,
        2,
    )
    assert outcome_of({"status": "withdrawn", "attempts": []}) == "Withdrawn."


def test_a_hook_starts_its_job_and_its_payload_is_data(tmp_path, run, operations):
    job = notebook(tmp_path / "echo.ipynb", "import os; print(open(os.environ['WORKBENCH_PAYLOAD']).read())")
    run("schedule", "add", "echo", job, "--when", "manual", "--as", "md")
    run("schedule", "add", "sync", "sync", "--when", "manual")
    token = run("hook", "add", "plain", "echo", "--json").json["secret"]
    secret = run("hook", "add", "signed", "sync", "--auth", "hmac", "--json").json["secret"]
    body, now = b"$(touch ran) {{ 1 }} '; --", int(time.time())

    def signed(seconds):
        return {
            "webhook-id": "a",
            "webhook-timestamp": str(seconds),
            "webhook-signature": signature(secret, "a", seconds, body),
        }

    github = {"X-Hub-Signature-256": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}
    bearer = {"Authorization": f"Bearer {token}"}
    with serving(tmp_path, "dashboard", "--port", "0") as server:
        calls = [
            ("plain", body, bearer), ("signed", body, signed(now)), ("signed", body, signed(now)),
            ("signed", body, github), ("other", body, bearer), ("plain", body, {}), ("signed", body, bearer),
            ("signed", b"changed", signed(now)), ("signed", body, signed(now - 900)), ("plain", b"x" * 300_000, bearer),
        ]  # fmt: skip
        answers = [fetch(server, f"/api/hooks/{name}", "POST", sent, **headers) for name, sent, headers in calls]
        until(lambda: [one["status"] for one in operations.runs.history()] == ["ok"] * 3)
    assert [status for status, _ in answers] == [202] * 4 + [404] + [401] * 4 + [413]
    assert [json.loads(text)["run_id"] for _, text in answers[:4]] == [1, 2, 2, 3]
    assert operations.runs.message(1).report.read_bytes().strip() == body
