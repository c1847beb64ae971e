"""What differs on other systems, as far as Linux can show it, and the defaults that guard figures and text."""

import asyncio
import os
import re
import sqlite3
import subprocess
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import PureWindowsPath
from zoneinfo import ZoneInfo

import pytest
from conftest import PROJECT
from jupyter_client.manager import AsyncKernelManager
from transcripts import START, Claude, encode

import workbench
from workbench.config import Budget
from workbench.errors import UsageError
from workbench.kernels import OwnPython, kernel_config
from workbench.processes import workbench_command
from workbench.state import address_of
from workbench.team.targets import Folder
from workbench.why.budgets import matches
from workbench.zones import zone_in_variable


def test_an_old_sqlite_is_named(run, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    assert "needs 3.32 or later" in run("cost").err


def test_no_statement_needs_sqlite_3_35():
    files = [*PROJECT.glob("workbench/automation/*.py"), *PROJECT.glob("workbench/access/*.py")]
    newer = re.compile(r"(?m)\breturning (\*|\w+\"|\w+$)|on conflict do update")
    assert [file.name for file in files if newer.search(file.read_text(encoding="utf-8"))] == []


def test_a_network_path_has_no_host_for_sqlite():
    assert address_of(PureWindowsPath(r"\\nas\me\a.db"), "mode=ro") == "file:////nas/me/a.db?mode=ro"
    assert address_of(PureWindowsPath(r"C:\me\a b.db"), "mode=ro") == "file:///C:/me/a%20b.db?mode=ro"


@pytest.mark.parametrize("pattern", ["*/acme/*", r"C:\code\acme", "c:/code/acme/"])
def test_a_pattern_fits_a_windows_path(pattern):
    assert matches({"project": "shop", "path": r"C:\Code\Acme\shop"}, pattern)


@pytest.mark.parametrize(
    ("value", "zone"), [("", "UTC"), (":/usr/share/zoneinfo/Asia/Tokyo", "Asia/Tokyo"), ("JST-9", "Etc/GMT-9")]
)
def test_days_follow_every_usual_form_of_tz(home, value, zone):
    Claude().user("Hi").reply("m1").write(home)
    ran = subprocess.run(workbench_command("cost"), env=os.environ | {"TZ": value}, capture_output=True, check=True)
    assert f"Days are in {zone}.".encode() in ran.stdout


@pytest.mark.skipif(os.name == "nt", reason="It has no tzset.")
def test_a_rule_in_tz_is_followed_or_refused(monkeypatch):
    def hours(rule):
        monkeypatch.setenv("TZ", rule)
        time.tzset()
        zone = ZoneInfo(zone_in_variable())
        return [datetime(2026, month, 1, tzinfo=zone).utcoffset().total_seconds() / 3600 for month in (1, 7)]

    try:
        monkeypatch.setenv("TZ", "localtime")
        assert zone_in_variable() != "localtime"  # DuckDB has no such zone.
        assert hours("IST-5:30") == [5.5, 5.5]
        assert hours("CET-1CEST,M3.5.0,M10.5.0/3") == [1, 2]
        for unknown in ("Europe/Berln", "ODD-1:07"):
            with pytest.raises(UsageError, match=f'TZ is "{unknown}"'):
                hours(unknown)
    finally:
        monkeypatch.undo()
        time.tzset()


def test_a_kernel_on_tcp_is_encrypted(tmp_path):
    folder = tmp_path / ("long" * 13)
    manager = AsyncKernelManager(
        kernel_spec_manager=OwnPython(), config=kernel_config(folder), connection_file=str(tmp_path / "kernel.json")
    )

    async def key():
        await manager.start_kernel()
        try:
            return manager.transport, bool(manager.curve_publickey)
        finally:
            await manager.shutdown_kernel(now=True)

    assert asyncio.run(key()) == ("tcp", True)


@pytest.mark.parametrize("has_retention", [False, True])
def test_cost_keeps_the_text_that_an_agent_will_soon_delete(home, run, configure, has_retention):
    configure("retention_days = 7" * has_retention)
    old = Claude("old").user("Keep me").reply("m1").write(home)
    Claude("new").user("Not yet").reply("m2").write(home)
    os.utime(old, (time.time() - 25 * 86400,) * 2)
    assert ("will soon delete" in run("cost").err) == has_retention
    prompts = workbench.open(sync=False).sql("select text from messages where role = 'user'").rows()
    assert prompts == ([] if has_retention else [("Keep me",)])


def test_a_budget_is_at_risk_by_its_unpriced_requests(home):
    Claude().reply("m1").reply("m2", model="novel").reply("m3", model="novel").write(home)  # The first is $0.0075.
    budgets = [Budget(limit_usd=Decimal(limit)) for limit in ("0.02", "0.03")]
    assert [row["status"] for row in workbench.open(tz="UTC").budgets(budgets, START)] == ["at risk", "ok"]


def test_blocks_and_the_status_line_name_an_unpriced_model(home, run):
    Claude(start=datetime.now(UTC) - timedelta(minutes=1)).reply("m1", model="novel").write(home)
    assert "for want of a price: novel." in run("blocks").err
    ran = subprocess.run(workbench_command("statusline"), input=b"{}", capture_output=True, check=True)
    assert b"no price for novel" in ran.stdout


def test_every_spelling_of_a_windows_folder_is_one_project(rows):
    folders = [r"c:\code\app", "C:/code/app", r"\\?\C:\code\app"]
    sessions = [Claude(f"s{at}", cwd=folder).reply(f"m{at}") for at, folder in enumerate(folders)]
    assert rows("select distinct project, project_path from sessions", *sessions) == [("app", r"C:\code\app")]


def test_pi_bills_its_summaries_and_hour_long_cache_writes(home, rows):
    reply = {"role": "assistant", "model": "claude-opus-4-8", "usage": {"cacheWrite": 1000, "cacheWrite1h": 1000}}
    entries = [
        {"type": "session", "id": "s1", "cwd": "/code/app"},
        {"type": "message", "id": "a", "message": reply},
        {"type": "compaction", "id": "b", "summary": "So far.", "usage": {"input": 1000, "output": 100}},
    ]
    (folder := home / ".pi/agent/sessions").mkdir(parents=True)
    (folder / "t_s1.jsonl").write_bytes(encode(one | {"timestamp": START.isoformat()} for one in entries))
    assert rows("select cost_usd from requests order by 1") == [(Decimal("0.0075"),), (Decimal("0.01"),)]


def test_a_pattern_fits_a_folder_whose_accents_lie_apart():
    assert matches({"project": "cafe\u0301", "path": None}, "Caf\xe9")


def test_a_team_folder_is_empty_despite_what_windows_leaves_there(tmp_path):
    (tmp_path / "share").mkdir()
    (tmp_path / "share/desktop.ini").touch()
    assert Folder(tmp_path / "share").is_empty()
    (tmp_path / "share/notes.txt").touch()
    assert not Folder(tmp_path / "share").is_empty()
