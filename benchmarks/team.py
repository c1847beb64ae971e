"""Time a month's report over a large team's requests, and a push with nothing new."""

import json
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import msgspec
import numpy as np
from corpus import Corpus
from figures import Figure
from measuring import WORKBENCH, Command, race, size_of
from setting import Setting

from workbench.caches import checksum
from workbench.sqltext import literal, query_file
from workbench.team import layout
from workbench.team.snapshots import no_rows

MONTH, SESSIONS, REQUESTS = "2026-06", 250, 200  # Of one machine, and of one session.
COPIED = 50  # Every tenth machine is someone's second, and also has this many sessions of their first.
CHANGED_SHARE = 0.01

# Twenty requests in each quarter-hour, as in real histories. The ids are as long and as random as real ones.
_REQUESTS = f"""
    with numbered as (
        select range as number, number // {REQUESTS} as session, number % {REQUESTS} as step,
            1 + number * 7 % 900 as sent, 20 + number * 13 % 700 as written, 20000 + number * 31 % 90000 as cached,
            'claude:msg_' || left(md5(number::text), 24) as request_id,
            'claude:' || md5(session::text)::uuid as session_id
        from ({{numbers}})
    )
    select {{identity}}, request_id, session_id, session_id as root_session_id, 'claude' as agent,
        'project-' || session // 100 % 400 as project, 'default' as account, 'branch-' || session % 40 as branch,
        'model-' || session % 4 as model,
        timestamptz '{MONTH}-01 00:00:00+00' + to_seconds(session * 7919 % 2860 * 900 + step * 45) as requested_at,
        sent as input_tokens, written as output_tokens, cached as cache_read_tokens, 0 as cache_write_tokens,
        0 as cache_write_1h_tokens, sent + cached as context_tokens, 0 as web_searches, 'standard' as tier,
        'global' as region, cast((sent * 3 + written * 15 + cached) * 0.000001 as decimal(18, 6)) as cost_usd,
        'config.toml' as price_source, false as is_output_partial, false as is_aggregate, 1 as request_count,
        0 as source_rank, true as has_provider_id, -1 as above_context, 3000000 as input_rate, 15000000 as output_rate,
        1000000 as read_rate, {layout.ADDED["requests"][1]} as request_hash
    from numbered
"""
_SESSIONS = """
    select origin, "user", machine, session_id, root_session_id, agent, project, account, branch,
        min(requested_at) as started_at, max(requested_at) as ended_at, count(*) as requests,
        cast(sum(cost_usd) as decimal(18, 6)) as cost_usd, 'claude' as source, false as is_second_hand,
        0 as source_rank, now() as first_pushed_at
    from working.contested_requests
    group by all
"""


def write_machine(target: Path, number: int, left_out: int = 0) -> None:
    """Its requests, spend and sessions, as a push would. The last few requests may be still to come."""
    origin, is_second, size = f"{number:016x}", number % 10 == 9, SESSIONS * REQUESTS
    user, first = f"user-{number - is_second}", number * size
    numbers = f"from range({first}, {first + size - left_out})"
    numbers += f" union all from range({first - size}, {first - size + COPIED * REQUESTS})" * is_second
    identity = f"'{origin}' as origin, '{user}' as \"user\", 'machine-{number}' as machine"
    requests = _REQUESTS.format(numbers=numbers, identity=identity)
    queries = {"requests": "from working.contested_requests", "spend": query_file("team/contested_spend")}
    files, draft = {}, target / ".draft"
    with duckdb.connect(config={"threads": 1}) as connection:
        typed = f"{no_rows(layout.columns_of('requests'))} union all by name ({requests})"
        connection.execute("set enable_progress_bar = false; create schema working")
        connection.execute(f"create table working.contested_requests as {typed}")
        for table, query in (queries | {"sessions": _SESSIONS}).items():
            rows = f"{no_rows(layout.columns_of(table))} union all by name ({query}) order by session_id"
            connection.execute(f"copy ({rows}) to {literal(draft)} (format parquet, compression zstd)")
            digest, _ = files[table] = checksum(draft), draft.stat().st_size
            (path := target / layout.file_name(origin, table, MONTH, digest)).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
    part = layout.Part("figures", MONTH, "", SESSIONS + COPIED * is_second, files)
    manifest = layout.Manifest(1, origin, user, f"machine-{number}", datetime.now(UTC), "", "", None, 0, [part], [])
    (target / layout.manifest_name(origin)).write_bytes(msgspec.json.encode(manifest))


def true_microdollars(machines: int) -> int:
    size = SESSIONS * REQUESTS
    runs = (np.arange(number * size, (number + 1) * size) for number in range(machines))
    return sum(int((3 * (1 + n * 7 % 900) + 15 * (20 + n * 13 % 700) + 20000 + n * 31 % 90000).sum()) for n in runs)


def generate(target: Path, machines: int) -> None:
    (target / layout.MANIFESTS).mkdir(parents=True, exist_ok=True)
    for number in range(machines):
        write_machine(target, number)
    (target / layout.MARKER).write_bytes(msgspec.json.encode(layout.Marker()))


def measure(setting: Setting) -> Iterator[Figure]:
    target, machines = setting.work / "team", setting.size(2000)
    if not (target / layout.MARKER).exists():
        generate(target, machines)
    yield from _reading(setting.work / "reader", target, machines, setting.rounds(3))
    yield from _pushing(setting.corpus, setting.rounds(3))


def _reading(home: Path, target: Path, machines: int, rounds: int) -> Iterator[Figure]:
    shutil.rmtree(home, ignore_errors=True)
    (home / "workbench").mkdir(parents=True)
    teams = "".join(f'team-{number} = "user-*{number:02}"\n' for number in range(100))
    (home / "workbench/config.toml").write_text(f"[teams]\n{teams}")

    def command(*arguments: str) -> Command:
        return Command([WORKBENCH, *arguments, "--team", str(target)], home)

    def forget_reports() -> None:
        for path in home.glob("workbench/teams/*/cache/*.pickle"):
            path.unlink()

    month = ("--since", f"{MONTH}-01", "--until", f"{MONTH}-30", "--tz", "America/New_York")
    reports = {by: command("cost", "--by", by, *month) for by in ("user", "day,model", "team,project")}
    changed = range(0, machines, round(1 / CHANGED_SHARE) + 1)
    for number in changed:
        write_machine(target, number, left_out=30)
    name = f"A reader's first pull of {machines * SESSIONS * REQUESTS:,} requests from {machines:,} machines"
    yield command("sync", "--no-index").figure(f"{name} ({size_of(target) / 1e9:.1f} GB)")
    for number in changed:
        write_machine(target, number)
    yield command("sync", "--no-index").figure(f"A pull after {len(changed)} machines have pushed")
    totals = json.loads(command("cost", "--by", "agent", "--json").output())["totals"]
    assert totals["requests"] == machines * SESSIONS * REQUESTS, totals
    assert totals["cost"]["microdollars"] == true_microdollars(machines), totals
    for by, taken in race(reports, rounds, forget_reports).items():
        yield Figure(f"The month by {by.replace(',', ' and ')}", taken, "s", 5)
    reports["user"].output()
    yield Figure("The same report again", race({"again": reports["user"]}, rounds)["again"], "s")
    forget_reports()
    yield Figure("Its peak memory", reports["user"].peak_megabytes(), "MB", 4000)
    yield command("report", "team", "--out", "team.html").figure("The Team page as a report, with all its tabs")
    shutil.rmtree(home)


def _pushing(corpus: Corpus, rounds: int) -> Iterator[Figure]:
    corpus.archive_anew()
    push = corpus.command("push", str(target := corpus.home / "team"))
    yield push.figure("The corpus's first push to a folder, after a sync")
    yield Figure("A push with nothing new", race({"idle": push}, rounds)["idle"], "s", 1)
    with corpus.growing() as grow:
        grow()
        yield push.figure("A push after one transcript grew")
        yield corpus.command("push", str(target), "--text", "*").figure("A push of all its text")
    shutil.rmtree(target)
