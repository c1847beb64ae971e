"""What leaves a machine, and what a target holds after any push."""

import json
import random
import re
import shutil
import stat
import time
from pathlib import Path

import duckdb
import pytest
from conftest import contents
from machines import Machine, decoded, restored_after_a_later_push, team_rows
from stories import write
from transcripts import START, Claude, Codex

import workbench
from workbench.errors import UsageError, WorkbenchError
from workbench.team import layout, origins, outgoing, publishing
from workbench.team.allowed import TABLES
from workbench.team.targets import Folder

TOKEN = "ghp_" + "a1B2" * 9
MARKERS = ["PROMPTMARK", "TITLEMARK", "PARENTMARK", "COMMANDMARK", "PATHMARK", "ERRORMARK", "REPLYMARK", "MODELMARK"]


def marked(name="s1", cwd="/code/PARENTMARK/app"):
    session = Claude(name, cwd=cwd).user(f"PROMPTMARK, and use {TOKEN}")
    session.lines.append({"type": "custom-title", "customTitle": "TITLEMARK", "sessionId": name})
    session.call(f"{name}-1", "Bash", {"command": "COMMANDMARK --all"}, "ERRORMARK: not found", failed=True)
    session.call(f"{name}-2", "Read", {"file_path": "/code/PATHMARK.py"}, "print()", tokens=(10, 10, 0, 9000))
    session.call(f"{name}-x", "Bash(COMMANDMARK /PATHMARK)", {}, "No such tool", failed=True, tokens=(10, 10, 0, 9200))
    for number in range(3):  # Enough for a signal that names the file.
        edit = {"file_path": "/code/PATHMARK.py", "old_string": "a", "new_string": "b"}
        session.call(f"{name}-edit-{number}", "Edit", edit, tokens=(10, 10, 0, 9500 + number * 100))
    return session.reply(f"{name}-3", "REPLYMARK", model="/models/MODELMARK/small.gguf")


def plain(name, requests=1, **envelope):
    session = Claude(name, **envelope).user(f"Words of {name}")
    for number in range(requests):
        session.reply(f"{name}-{number}")
    return session


@pytest.fixture
def laptop(tmp_path):
    return Machine(tmp_path, "laptop")


@pytest.fixture
def target(tmp_path):
    return tmp_path / "team"


def test_a_default_push_has_no_marker_and_exactly_the_columns_that_a_dry_run_prints(home, target, run):
    # With a second project of the same name, the first is known here as PARENTMARK/app.
    for one in (marked(), marked("s2", "/other/app"), Codex(cwd="/PARENTMARK/cli").turn("t", "PROMPTMARK").count()):
        one.write(home)
    Codex("unbilled").turn("t", "PROMPTMARK").say("assistant", "REPLYMARK").write(home)
    (cursor := home / ".cursor/projects/code-PARENTMARK-site/agent-transcripts").mkdir(parents=True)
    (cursor / "c1.txt").write_text("user:\nPROMPTMARK\n\nassistant:\nREPLYMARK\n")
    own = str([workbench.open().sql(f"from {table}").rows() for table in ("sessions", "tool_calls", "messages")])
    assert [marker for marker in MARKERS if marker not in own] == []

    promised, printed = run("push", target, "--dry-run", "--json").json["columns"], run("push", target, "--dry-run").out
    assert not target.exists()
    assert run("push", target).status == 0

    assert [word for word in (*MARKERS, TOKEN, str(home), "/code") if word in decoded(target)] == []
    for path in target.glob("data/*/*/month=2026-07/*.parquet"):
        table, found = path.parts[-3], duckdb.read_parquet(str(path), hive_partitioning=False)
        assert (found.columns, f"{table}: origin, user, machine" in printed) == (promised[table], True)
        assert found.types == list(map(duckdb.dtype, layout.columns_of(table).values()))
    assert team_rows(target, "select project from sessions where agent = 'cursor'") == [("site",)]
    assert team_rows(target, "select project, count(*) from requests group by 1 order by 1") == [
        ("app", 14),
        ("cli", 1),
    ]


@pytest.mark.parametrize("model", ["openai//MODELMARK/m.gguf", r"C:\\MODELMARK\\m.gguf"])
def test_a_models_path_is_in_no_id_that_is_sent(model, laptop, target):
    file = write("copilot", laptop.home)
    file.write_bytes(file.read_bytes().replace(b"claude-sonnet-4-6", model.encode()))
    laptop.push(target, text="app")
    assert "MODELMARK" not in decoded(target)
    query = "select requests.model, count(*) from requests join messages using (request_id) group by 1"
    assert team_rows(target, query) == [("m.gguf", 3)]


def test_real_transcripts_send_no_folder_above_a_project(samples, target, run):
    shutil.copytree(samples / "home", Path.home(), dirs_exist_ok=True)
    own = run("cost", "--by", "agent,day", "--json").json["rows"]
    assert run("push", target).status == 0
    assert run("cost", "--by", "agent,day", "--json", "--team", target).json["rows"] == own
    names = "select distinct name from cost_attribution order by 1"
    assert team_rows(target, names) == workbench.open().sql(names).rows()
    assert re.findall(r"usera|userb|userc|usere\b|/home/|/Users/", decoded(target)) == []


def test_text_goes_masked_for_the_chosen_projects_and_targets_only(laptop, target, tmp_path):
    laptop.configure("laptop", settings=f"[targets.mine]\nurl = '{target}'\ntext = 'app'")
    laptop.write(marked(), plain("closed", cwd="/code/other"))
    assert laptop.push("mine").text_projects == ["app"]
    assert laptop.push(tmp_path / "company", text=["ap"]).notes == [
        f"{tmp_path / 'company'} is a new target: nobody has pushed there before.",
        'No project matches "ap", so it sends no text.',
    ]

    sent = decoded(target)
    assert ("PROMPTMARK, and use [secret]" in sent, TOKEN in sent, "Words of closed" in sent) == (True, False, False)
    assert "PROMPTMARK" not in decoded(tmp_path / "company")
    team = workbench.open(team=target, tz="UTC")
    assert [hit.session_id for hit in team.search("ERRORMARK").rows] == ["claude:s1"]
    for columns in ("* exclude (model) from messages", "* exclude (name) from tool_calls", "* from file_edits"):
        query = f"select {columns} where session_id = 'claude:s1' order by all"
        assert team.sql(query).rows() == laptop.do(lambda own, query=query: own.sql(query).rows())

    laptop.configure("laptop")
    laptop.push(target)
    assert (workbench.open(team=target).search("ERRORMARK").rows, "ERRORMARK" in decoded(target)) == ([], False)
    assert "errormark" not in decoded(tmp_path / "workbench").lower()


def test_a_star_sends_the_text_of_a_session_with_no_project(laptop, target):
    assert laptop.write(plain("placed"), plain("nowhere", cwd=None)).push(target, text="*").text_sessions == 2


def test_forgetting_reaches_the_target_and_then_its_readers(laptop, target, tmp_path):
    laptop.write(plain("kept"), plain("quiet"), plain("erased")).push(target, text="app")
    assert len(workbench.open(team=target).search("Words").rows) == 3

    laptop.forget("quiet")
    laptop.forget("erased", usage=True)
    laptop.push(target, text="app")

    assert team_rows(target, "select session_id from requests order by 1") == [("claude:kept",), ("claude:quiet",)]
    for held in (decoded(target), decoded(tmp_path / "workbench")):
        assert ["Words of kept" in held, "Words of quiet" in held, "erased" in held.replace("is_erased", "")] == [
            True,
            False,
            False,
        ]


def test_only_what_changed_is_sent_and_what_was_lost_is_sent_again(laptop, target, monkeypatch):
    monkeypatch.setitem(publishing._PART_SIZES, "figures", 1)
    june, july = plain("june", start=START.replace(month=6)), plain("july")
    laptop.write(june, july, plain("later", start=START.replace(day=9))).push(target)
    before = contents(target / "data")

    with monkeypatch.context() as patched:
        patched.delattr(outgoing.Outgoing, "database")  # With nothing new, DuckDB is not even started.
        assert (laptop.push(target).sent_bytes, contents(target / "data")) == (0, before)
    pushed = laptop.write(july.reply("more")).push(target)
    changed = before.keys() ^ contents(target / "data").keys()
    assert (pushed.sent_sessions, {path.parent.name for path in changed}) == (1, {"month=2026-07"})

    (lost := next(target.glob("data/*/requests/month=2026-06/*"))).unlink()
    assert laptop.push(target).sent_bytes == len(before[lost])
    assert team_rows(target, "select count(*) from requests") == [(4,)]


def test_a_session_that_cannot_be_sent_is_rejected_until_it_changes(laptop, target, monkeypatch):
    laptop.configure("laptop", settings="max_session_mb = 0.01")
    # The readers let no such value through, so here one count makes DuckDB fail, and quote the model.
    failing = "(select * replace (if(output_tokens = 13, model::bigint, output_tokens) as output_tokens) from {})"
    monkeypatch.setitem(TABLES, "requests", (sound := TABLES["requests"])._replace(source=failing.format(sound.source)))
    absurd = Claude("absurd").user("Hello").reply("a1", tokens=(1, 13, 0, 0), model="MODELMARK")
    laptop.write(plain("fine"), absurd, plain("long").user("word " * 5000))

    rejected = {(one.session_id, one.layer) for one in laptop.push(target, text="app").rejected}
    assert rejected == {("claude:absurd", "figures"), ("claude:long", "text")}
    assert team_rows(target, "select session_id from requests order by 1") == [("claude:fine",), ("claude:long",)]
    assert (team_rows(target, "select rejected from machines"), "word word" in decoded(target)) == ([(2,)], False)
    assert "MODELMARK" not in decoded(target / "manifests")
    with monkeypatch.context() as patched:
        patched.delattr(outgoing.Outgoing, "_failures")  # It is not tried again.
        assert len(laptop.write(plain("new")).push(target, text="app").rejected) == 2

    absurd.lines[-1]["message"]["usage"]["output_tokens"] = 14
    assert [one.session_id for one in laptop.write(absurd).push(target, text="app").rejected] == ["claude:long"]
    assert team_rows(target, "select count(*) from requests") == [(4,)]


def test_no_copy_of_an_archive_and_no_new_archive_replaces_what_another_sent(laptop, target, tmp_path):
    laptop.write(plain("first")).push(target)
    clone = Machine(tmp_path, "clone")
    shutil.copytree(laptop.own / "archive", clone.own / "archive")
    with pytest.raises(WorkbenchError, match="has pushed as laptop on laptop, and is now clone on clone"):
        clone.write(plain("cloned")).push(target)

    laptop.write(plain("second")).push(target)
    clone.configure("laptop")
    before = contents(target)
    with pytest.raises(WorkbenchError, match="Another copy of this archive"):
        clone.push(target, full=True)
    assert contents(target) == before
    clone.push(target, new_origin=True)
    shutil.rmtree(laptop.own / "archive")
    shutil.rmtree(laptop.home / ".claude")
    laptop.push(target)
    assert team_rows(target, "select count(*), (select count(*) from machines) from requests") == [(3, 3)]


def test_a_new_origin_that_reaches_no_target_leaves_the_old_one_in_charge(laptop, target, tmp_path):
    old = laptop.write(plain("quiet")).push(target, text="app").origin
    with pytest.raises(UsageError, match="Is it mounted"):
        laptop.push(tmp_path / "not/mounted", new_origin=True)
    laptop.forget("quiet")
    assert (laptop.push(target, text="app").origin, "Words of quiet" in decoded(target)) == (old, False)

    pushed = laptop.push(target, new_origin=True)
    assert (old.id in pushed.notes[0], laptop.push(target).origin) == (True, pushed.origin)


def test_a_restored_archive_pushes_on_loses_nothing_and_can_forget_what_it_sent_before(target, tmp_path):
    laptop = restored_after_a_later_push(tmp_path, target)
    laptop.push(target, text="app")
    found = workbench.open(team=target).search("Words").rows
    assert sorted(row.session_id for row in found) == ["claude:early", "claude:late"]
    laptop.forget("early")
    assert laptop.push(target, text="app").notes == []
    assert team_rows(target, "select session_id from requests order by 1") == [("claude:early",), ("claude:late",)]
    assert team_rows(target, "select text from messages where role = 'user'") == [("Words of late",)]
    assert "Words of early" not in decoded(target) + decoded(tmp_path / "workbench")
    laptop.forget("early", usage=True)
    laptop.push(target, text="app")
    assert team_rows(target, "select session_id from spend") == [("claude:late",)]
    assert "claude:early" not in decoded(target) + decoded(tmp_path / "workbench")


def test_forgetting_reaches_an_origin_that_was_left_unless_another_copy_goes_on_with_it(laptop, target, tmp_path):
    laptop.write(plain("kept"), plain("quiet"), plain("erased"))
    for one in (target, shared := tmp_path / "shared"):
        laptop.push(one, text="app")
    shutil.copytree(laptop.own, (twin := Machine(tmp_path, "twin")).own, dirs_exist_ok=True)
    twin.push(shared, text="app")
    before = contents(shared / "data")

    laptop.forget("quiet")
    laptop.forget("erased", usage=True)
    laptop.push(target, new_origin=True)
    assert team_rows(target, "select session_id from spend order by 1") == [("claude:kept",), ("claude:quiet",)]
    held = decoded(target)
    assert ["Words of kept" in held, "Words of quiet" in held, "claude:erased" in held] == [True, False, False]
    laptop.push(shared)
    assert before.items() <= contents(shared / "data").items()


def test_a_machine_keeps_its_name_on_another_network_and_a_copy_does_not(laptop, target, tmp_path, monkeypatch):
    (laptop.write(plain("s")).own / "config.toml").unlink()
    for host in ("mac.local", "dhcp-17.office"):
        monkeypatch.setattr("platform.node", lambda host=host: host)
        assert laptop.push(target).origin.machine == "mac"
    shutil.copytree(laptop.own / "archive", (clone := Machine(tmp_path, "clone")).own / "archive")
    (clone.own / "config.toml").unlink()
    for _ in range(2):
        with pytest.raises(WorkbenchError, match=r"on mac, and is now \S+ on dhcp-17"):
            clone.push(target)
    # A copy of the whole disk has the same files, and another id.
    monkeypatch.setattr(origins, "_system_id", lambda: "another")
    with pytest.raises(WorkbenchError, match="If it was copied here"):
        laptop.push(target)


def test_a_push_that_stops_at_any_step_leaves_the_old_rows_or_the_new(laptop, target, monkeypatch):
    laptop.write(session := plain("s", 2)).push(target)
    for count, step in enumerate(("upload", "swap", "delete"), 3):
        with monkeypatch.context() as patched:
            patched.setattr(Folder, step, lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                laptop.write(session.reply(step)).push(target)
        assert team_rows(target, "select count(*) from requests") == [(count if step == "delete" else 2,)]
    laptop.push(target)
    (manifest,) = target.glob("manifests/*")
    listed = layout.parse_manifest(manifest.read_bytes(), manifest.stem).files()
    assert {target / name for name in listed} == contents(target / "data").keys()


@pytest.mark.parametrize("kind", ["folder", "bucket"])
def test_three_machines_that_push_at_once_and_are_killed_give_the_union(kind, target, tmp_path, request):
    target, chance = target if kind == "folder" else request.getfixturevalue("bucket"), random.Random(kind)
    machines, shared, written = [Machine(tmp_path, name) for name in "abc"], plain("shared"), {"claude:shared-0"}
    for round_ in range(3):
        for number, machine in enumerate(machines):
            name = f"{number}-{round_}"
            machine.write(plain(name, 2, start=START.replace(month=chance.randint(1, 12))), shared.reply(f"s{name}"))
            written |= {f"claude:{name}-0", f"claude:{name}-1", f"claude:s{name}"}
        # Each is killed a moment after it has begun to write files for the target.
        pushes = {one: one.start("push", target) for one in machines}
        delays = {one: chance.uniform(0, 0.4) for one in machines} | {machines[round_]: 0}
        deadlines, drafts = {}, {one: one.own / "archive/cache/push" for one in machines}
        while running := [one for one in machines if pushes[one].poll() is None]:
            for one in running:
                if one not in deadlines and drafts[one].exists():
                    deadlines[one] = time.monotonic() + delays[one]
                if time.monotonic() > deadlines.get(one, float("inf")):
                    pushes[one].kill()
            time.sleep(0.002)
        assert {-9} <= {one.returncode for one in pushes.values()} <= {0, -9}
        for folder in drafts.values():
            shutil.rmtree(folder, ignore_errors=True)
        if round_ == 1:
            machines[0].push(target)
        if round_:
            seen = [one for (one,) in team_rows(target, "select request_id from requests")]
            assert (len(seen), set(seen) <= written) == (len(set(seen)), True)

    assert [one.wait() for one in [one.start("push", target) for one in machines]] == [0, 0, 0]
    assert sorted(one for (one,) in team_rows(target, "select request_id from requests")) == sorted(written)
    # Each request has 1,000 tokens in at $5 a million, and 100 out at $25.
    assert team_rows(target, "select sum(requests), sum(cost_usd * 1e4)::int from spend") == [(28, 28 * 75)]


def test_a_bucket_forgets_and_names_what_is_wrong(laptop, bucket, run, monkeypatch):
    import s3fs

    laptop.write(plain("kept"), plain("quiet")).push(bucket, text="app")
    assert laptop.push(f"{bucket}/", text="app").sent_bytes == 0
    laptop.forget("quiet")
    laptop.push(bucket, text="app")
    s3fs.S3FileSystem(skip_instance_cache=True).get(bucket, str(laptop.home / "fetched"), recursive=True)
    assert ["Words of kept" in (held := decoded(laptop.home / "fetched")), "Words of quiet" in held] == [True, False]
    assert run("search", "Words", "--team", bucket, "--json").json["rows"][0]["session_id"] == "claude:kept"

    assert "holds other files" in run("push", f"{bucket}/data").err
    assert "Nothing has been pushed" in run("cost", "--team", f"{bucket}-mistyped").err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    s3fs.S3FileSystem.clear_instance_cache()
    ran = run("push", bucket)
    s3fs.S3FileSystem.clear_instance_cache()
    assert (ran.status, f"{bucket} cannot be used" in ran.err) == (1, True)


def test_a_schedule_pushes(home, target, run):
    plain("s").write(home)
    assert "Say where to push" in run("schedule", "add", "out", "push", "--when", "9:00").err
    run("schedule", "add", "out", "push", "--when", "9:00", "-p", f"target={target.name}")
    assert (run("schedule", "run", "out").status, team_rows(target, "select count(*) from requests")) == (0, [(1,)])


def test_a_shared_folder_keeps_its_modes_and_a_new_one_is_private(laptop, target, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o770)
    for folder, modes in ((target, {0o700, 0o600}), (shared, {0o770, 0o660})):
        laptop.write(plain("s")).push(folder)
        assert {stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*")} == modes


def test_a_wrong_target_is_refused_and_left_as_it_was(home, target, tmp_path, run):
    (file := plain("s").write(home))
    for arguments, cause in [
        ([home / ".claude"], "holds other files"),
        ([file], "is not a folder"),
        ([tmp_path / "unmounted/team"], "There is no folder"),
        ([""], "is empty"),
        (["s3:/bucket"], "no whole address"),
        (["s3://key:secret@bucket"], "AWS's own variables"),
        (["ftp://host/team"], 'cannot be kept at "ftp://"'),
        ([target, "--store", file], "cannot go with --store"),
    ]:
        ran = run("push", *arguments)
        assert (ran.status, cause in ran.err, target.exists()) == (2, True, False), ran.err
    target.mkdir()
    (target / layout.MARKER).write_text(json.dumps({"is_demo": True}))
    with pytest.raises(UsageError, match="would mix the demo"):
        workbench.open().push(target)
    (target / layout.MARKER).write_text(json.dumps({"format": 2}))
    assert "Upgrade Workbench" in run("push", target).err
    assert list(target.iterdir()) == [target / layout.MARKER]


def test_a_connection_string_is_not_taken_for_a_folder(home, run):
    ran = run("push", "host=127.0.0.1 password=PASSMARK")
    assert (ran.status, "postgresql://" in ran.err, "PASSMARK" in ran.out + ran.err) == (2, True, False)
