"""However the same bytes arrive, and however syncs are interrupted, the tables are the same."""

import json
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from conftest import make_corpus, rounds
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import Claude, Codex, encode

import workbench
from workbench.archive import upkeep

pytestmark = pytest.mark.all_threads

TABLES = ("requests", "spend", "sessions", "messages", "tool_calls", "file_edits", "sources")
# With smaller jobs, a small corpus is read by worker processes too.
_IN_SMALL_JOBS = """
from workbench import cli
from workbench.archive import sync
sync._BYTES_PER_WORKER //= 4
sync._MIN_JOB_BYTES //= 4
cli.main()
"""
WORKBENCH = [sys.executable, "-c", _IN_SMALL_JOBS]
SYNC = [*WORKBENCH, "sync", "--no-index"]


def tables(history):
    return {table: history.relation(f"from {table} order by all").fetchall() for table in TABLES}


@st.composite
def histories(draw):
    """Transcripts with the traps of real ones, as file name to bytes."""
    main, gateway, thread = Claude("s5"), Claude("s6", requestId=None), Codex("t5")
    child, transcripts = Claude("s5", agent="a1"), []
    steps = st.sampled_from(["prompt", "stream", "edit", "search", "subagent", "gateway", "fork", "damage", "title"])
    for index, step in enumerate(draw(st.lists(steps, min_size=4, max_size=12))):
        name, size = f"m{index}", 100 + index
        if step == "prompt":
            main.user(f"Prompt {index} é")
            thread.turn(name, "Again").say("assistant", "Done").count(size)
        elif step == "stream":
            for output in draw(st.lists(st.integers(0, 3), min_size=1, max_size=3)):
                main.reply(name, f"Part {output}", (size, output, 5, 5))
            thread.count(size, has_last=False).count(0, 0, 0)
        elif step == "edit":
            main.call(name, "Edit", {"file_path": "/a.py", "old_string": "a", "new_string": "b"})
            patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"
            thread.item("custom_tool_call", name="apply_patch", call_id=name, input=patch)
            thread.add(
                "event_msg", type="patch_apply_end", call_id=name, success=True, changes={"b.py": {"type": "add"}}
            )
            thread.item("custom_tool_call_output", call_id=name, output="Exit code: 0")
        elif step == "search":
            advice = {"iterations": [{"type": "advisor_message", "model": "claude-sonnet-4-6", "input_tokens": size}]}
            for _ in range(2):
                main.call(name, "WebSearch", {}, details={"searchCount": 1}, usage=advice)
            thread.record(name, size)
        elif step == "subagent":
            main.add("progress", data={"agentId": "a1", "message": child.reply(name).lines[-1]})
        elif step == "gateway":
            gateway.user("Go").reply("relay", "A", (0, 0, 0, 0), requestId=None)
            gateway.reply("relay", "B", (size, 1, 0, 0), requestId=None).reply(
                "relay", "C", (size, 2, 0, 0), requestId=None
            )
        elif step == "fork":
            prefix = draw(st.sampled_from("19"))  # Forks sort both before and after their originals.
            transcripts += [main.fork(f"s{prefix}{index}").reply(name), gateway.fork(f"s{prefix}g{index}")]
            transcripts.append(thread.fork(f"t{prefix}{index}", index + 1).turn(name).count(size))
        elif step == "damage":
            main.reply(name)
            main.lines[-1] = draw(st.sampled_from([b'{"cut', b"\0\0\0", b"\n", b"{}"])) + encode(main.lines[-1:])
        else:
            main.add("ai-title", aiTitle=f"Title {index}")
    files = {one.name: encode(one.lines) for one in [main, gateway, child, thread, *transcripts]}
    return {name: content for name, content in files.items() if content}


def check_any_cutting(files, data, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("cut")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("WORKBENCH_HOME", str(home / "in-pieces"))
    monkeypatch.setattr(upkeep, "MERGE_COUNT", 3)
    history, written = workbench.open(), dict.fromkeys(files, 0)
    for rounds_left in reversed(range(data.draw(st.integers(2, 5)))):
        for name, content in files.items():
            line_ends = [end + 1 for end in range(written[name], len(content)) if content[end] == 10] or [len(content)]
            cuts = st.integers(written[name], len(content)) | st.sampled_from(
                [*line_ends, *(end - 1 for end in line_ends)]
            )
            end = max(data.draw(cuts), written[name]) if rounds_left else len(content)
            if end > written[name]:
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                with (home / name).open("ab") as file:
                    file.write(content[written[name] : end])
                written[name] = end
        history.sync(text=not rounds_left or data.draw(st.booleans()))
        history.sql("from spend")  # Leaves a cache for the next round to update.

    monkeypatch.setenv("WORKBENCH_HOME", str(home / "at-once"))
    assert tables(history) == tables(workbench.open())


@settings(max_examples=rounds(40))
@given(files=histories(), data=st.data())
def test_any_cutting_of_invented_transcripts_gives_the_same_tables(files, data, tmp_path_factory, monkeypatch):
    check_any_cutting(files, data, tmp_path_factory, monkeypatch)


@settings(max_examples=rounds(12))
@given(data=st.data())
def test_any_cutting_of_real_transcripts_gives_the_same_tables(data, samples, tmp_path_factory, monkeypatch):
    home = samples / data.draw(st.sampled_from(["home", "home", "home/extra/current", "home/extra/codex-orphans"]))
    paths = [path for path in sorted(home.glob(".c[lo][ad]*/**/*.jsonl")) if path.stat().st_size < 400_000]
    start = data.draw(st.integers(0, max(len(paths) - 8, 0)))
    files = {path.relative_to(home): path.read_bytes() for path in paths[start : start + 8]}
    check_any_cutting(files, data, tmp_path_factory, monkeypatch)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    home = tmp_path_factory.mktemp("corpus")
    truth = make_corpus(home, megabytes=9, seed=7)  # Large enough for worker processes and several jobs.
    return home, sum(row["output_tokens"] for row in truth["usage"])


def digest(monkeypatch, archive):
    """The size and a hash of every table, and the sum of output tokens."""
    monkeypatch.setenv("WORKBENCH_HOME", str(archive))
    history = workbench.open()
    hashes = [history.sql(f"select count(*), sum(hash(rows)) from {table} as rows").row(0) for table in TABLES]
    return hashes, history.sql("select sum(output_tokens) from requests").item()


def test_killing_sync_at_many_points_loses_and_doubles_nothing(corpus, tmp_path, monkeypatch):
    home, true_output = corpus
    monkeypatch.setenv("HOME", str(home))
    started = time.monotonic()
    subprocess.run(SYNC, check=True)
    duration = time.monotonic() - started
    expected = digest(monkeypatch, tmp_path / "workbench")
    assert expected[1] == true_output

    rng, kills, archives = random.Random(0), 0, 0
    while kills < rounds(50):
        archive = tmp_path / f"killed-{(archives := archives + 1)}"
        monkeypatch.setenv("WORKBENCH_HOME", str(archive))
        for _ in range(4):
            process = psutil.Popen(SYNC, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            with suppress(psutil.TimeoutExpired):
                process.wait(rng.uniform(0.1, 0.85) * duration)
                break
            workers = process.children()
            process.kill()
            kills += process.wait() != 0
            _, alive = psutil.wait_procs(workers, timeout=0.05)
            deadline = time.monotonic() + 20
            while alive := [worker for worker in alive if is_running(worker)]:
                assert time.monotonic() < deadline, "A worker outlived its parent."
                time.sleep(0.02)
        assert digest(monkeypatch, archive) == expected


def test_an_index_whose_writer_was_killed_finds_each_text_once(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(corpus[0]))
    assert (needles := json.loads((corpus[0] / "truth.json").read_text())["needles"])
    subprocess.run(SYNC, check=True)
    index = tmp_path / "workbench/archive/cache/index"
    for first_file in ("state", "*.store", "*.idx"):
        shutil.rmtree(index, ignore_errors=True)
        with subprocess.Popen([*WORKBENCH, "sync"]) as process:
            while process.poll() is None and not any(index.glob(first_file)):
                time.sleep(0.005)
            process.kill()
        history = workbench.open()
        assert {history.search(needle, role="user").total for needle in needles} == {1}


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_syncs_and_reports_at_once_lose_and_double_nothing(corpus, tmp_path, monkeypatch):
    home, true_output = corpus
    monkeypatch.setenv("HOME", str(home))
    expected = digest(monkeypatch, tmp_path / "alone")

    for attempt in range(3):
        archive = Path(tmp_path, f"shared-{attempt}")
        monkeypatch.setenv("WORKBENCH_HOME", str(archive))
        sync, report = [*WORKBENCH, "sync"], [*WORKBENCH, "cost", "--by=", "--csv"]
        processes = [
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in (sync, sync, report, report)
        ]
        outputs = [process.communicate()[0] for process in processes]
        assert [process.returncode for process in processes] == [0] * 4
        assert all(f",{true_output}," in output for output in outputs[2:])
        assert digest(monkeypatch, archive) == expected
