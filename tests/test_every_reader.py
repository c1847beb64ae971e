"""What every reader must do. A new one inherits these by adding a module to data-fixtures/agent_fixtures."""

import json
import os
import shutil
from contextlib import suppress
from decimal import Decimal

import pytest
from conftest import contents, rounds
from hypothesis import given, settings
from hypothesis import strategies as st
from stories import FIXTURES, story

import workbench
from workbench.archive.segments import SegmentWriter, last_job_number
from workbench.archive.tombstones import Sieve
from workbench.discovery.places import roots_of_store
from workbench.discovery.registry import READERS
from workbench.discovery.walking import Discovery
from workbench.readers.contract import Position

TABLES = (
    "requests exclude (source_file, source_line)",
    "sessions",
    "messages",
    "tool_calls",
    "file_edits",
    "message_tokens",
)
JSON_FIXTURES = [fixture for fixture in FIXTURES if not hasattr(READERS[fixture.reader], "signatures")]


def named(fixtures):
    return pytest.mark.parametrize("fixture", fixtures, ids=[f"{one.reader}-{one.agent}" for one in fixtures])


def synced(fixture, home, history):
    """The problems that it meets."""
    if fixture.reader == "export":
        return history.import_path(home / "Downloads").problems if (home / "Downloads").exists() else []
    return history.sync().problems


def opened(fixture, home):
    history = workbench.open(tz="UTC", sync=False)
    assert synced(fixture, home, history) == []
    return history


def tables(history):
    queries = (f"select * {rest} from {name} order by all" for name, _, rest in (one.partition(" ") for one in TABLES))
    return [history.relation(query).fetchall() for query in queries]


def test_every_reader_of_sessions_has_a_fixture():
    readers = {name for name, one in READERS.items() if one.holds_sessions} - {"workbench"}  # Its log has no text.
    assert {fixture.reader for fixture in FIXTURES} == readers


@named(FIXTURES)
def test_the_story_comes_through(fixture, home):
    lacks = fixture.lacks.split()
    fixture.write(home, story())
    before = contents(home)

    history = opened(fixture, home)

    def rows(query):
        return history.relation(query).fetchall()

    assert contents(home) == before
    ((session_id, agent, title, project, day),) = rows(
        "select session_id, agent, title, project, started_at::date::text from sessions"
    )
    assert session_id.startswith(f"{fixture.agent}:")
    assert session_id.endswith("s1")
    assert (agent, title.removesuffix("\u2028"), day) == (fixture.agent, "Prompt 1: café 東京 <b> '", "2026-07-01")
    assert project == "app" or "project" in lacks

    # At $3, $15, $0.30 and $3.75 a million. Where an agent does not tell the cache apart, that is plain input.
    usage = rows(
        "select sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens), sum(cost_usd) "
        "from requests"
    )
    if "usage" in lacks:
        assert usage == [(None,) * 5]
    elif "cache" in lacks:
        assert usage == [(6840, 60, 0, 0, Decimal("0.02142"))]
    elif "cache-writes" in lacks:
        assert usage == [(840, 60, 6000, 0, Decimal("0.00522"))]
    else:
        assert usage == [(600, 60, 6000, 240, Decimal("0.0054"))]
    assert rows("select count(*) from message_tokens") == [(6 if "usage" in lacks else 0,)]

    messages = rows("select role, text, thinking, model from messages order by ordinal")
    assert [(role, text.removesuffix("\u2028")) for role, text, _, _ in messages] == [
        said for n in (1, 2, 3) for said in [("user", f"Prompt {n}: café 東京 <b> '"), ("assistant", f"Reply {n}")]
    ]
    assert [thinking for _, _, thinking, _ in messages[1::2]] == [
        None if "thinking" in lacks else f"Thought {n}" for n in (1, 2, 3)
    ]
    assert {model for *_, model in messages[1::2]} == {None if "model" in lacks else "claude-sonnet-4-6"}

    calls = rows(
        "select regexp_extract(output, 'Result \\d'), is_error from tool_calls join messages using (message_id) "
        "order by ordinal"
    )
    assert [output for output, _ in calls] == [None if "results" in lacks else f"Result {n}" for n in (1, 2, 3)]
    assert [bool(failed) for _, failed in calls] == [False, "failures" not in lacks, False]
    edits = 0 if "edits" in lacks else 3 if "failures" in lacks else 2
    assert rows("select path, lines_added, lines_removed from file_edits") == [("/code/app/fares.py", 2, 1)] * edits


@named(FIXTURES)
def test_growing_touching_and_deleting_give_what_one_reading_does(fixture, home, tmp_path, monkeypatch):
    for turns in (1, 2, 4):
        path = fixture.write(home, story(turns=turns))
        history = opened(fixture, home)
        history.relation("from spend, message_tokens")  # So that the next reading updates the caches.
    fixture.write(home, story("s2", 1, story().turns[-1].at))
    grown = tables(history := opened(fixture, home))

    assert history.sync().files_read == set()
    os.utime(path)
    assert (synced(fixture, home, history), tables(history)) == ([], grown)
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("WORKBENCH_HOME", str(tmp_path / "fresh"))
        assert tables(opened(fixture, home)) == grown
    shutil.rmtree(home)
    assert tables(opened(fixture, home)) == grown
    assert len(grown[1]) == 2


@named(FIXTURES)
def test_its_files_are_recognised_by_content(fixture, home):
    path = fixture.write(home, story())
    folder = home / path.relative_to(home).parts[0]

    for place in (path, folder, home):
        assert fixture.reader in {root.reader for root in roots_of_store(place)}, place
    found = workbench.open(stores=[folder]).relation(
        "select agent, count(*) from messages join sessions using (session_id) group by 1"
    )
    assert found.fetchall() == [(fixture.agent, 6)]


@named(JSON_FIXTURES)
def test_a_file_that_is_caught_half_written_loses_and_doubles_nothing(fixture, home, tmp_path, monkeypatch):
    path = fixture.write(home, story())
    whole = path.read_bytes()
    history = workbench.open(tz="UTC", sync=False)
    for size in (0, len(whole) // 3, len(whole) * 2 // 3):
        path.write_bytes(whole[:size])
        with suppress(workbench.WorkbenchError):
            history.import_path(path) if fixture.reader == "export" else history.sync()
    path.write_bytes(whole)

    pieced = tables(opened(fixture, home))

    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "fresh"))
    assert pieced == tables(opened(fixture, home))


ODD_VALUES = st.sampled_from([None, True, -1, 1.5, 10**30, "", "x\ud800", "9" * 30, [], [None], [{}], {}, {"text": 1}])


@named([fixture for fixture in JSON_FIXTURES if fixture.reader not in ("claude", "codex")])
@settings(max_examples=rounds(60))
@given(data=st.data())
def test_an_odd_value_in_any_field_never_stops_the_reader(fixture, tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("odd")
    fixture.write(folder, story(turns=2))
    roots = roots_of_store(folder)
    path = data.draw(st.sampled_from([path for path in sorted(contents(folder)) if "json" in path.suffix]))
    records = [json.loads(line) for line in path.read_text(encoding="utf-8").rstrip("\n").split("\n")]
    holder, key = records, data.draw(st.integers(0, len(records) - 1))
    while (
        isinstance(value := holder[key], dict | list) and value and (holder is records or data.draw(st.integers(0, 4)))
    ):
        holder, key = value, data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    holder[key] = data.draw(ODD_VALUES)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))

    for layer in ("usage", "text"):
        writer = SegmentWriter(folder / "archive", layer, last_job_number(folder / "archive", layer), Sieve([], layer))
        for source in Discovery().find(roots):
            list(READERS[source.root.reader].read(source, Position(), writer.rows))
            writer.attribute_to(source, READERS[source.root.reader])
        writer.flush()
    assert writer.segments or len(records) == 1
