"""Seeded damage to whatever we parse. Each parser gives a result, or an error that names a cause."""

import gzip
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from random import Random

import pytest
from conftest import contents
from ledgers import signed
from stories import FIXTURES, story
from transcripts import Claude

import workbench
from workbench import terms
from workbench.archive.segments import SegmentWriter, last_job_number
from workbench.archive.tombstones import Sieve
from workbench.automation.timing import next_after
from workbench.config import parse_config
from workbench.cost.lists import import_list, load_lists
from workbench.cost.selection import Selection
from workbench.discovery.places import roots_of_store
from workbench.discovery.registry import READERS
from workbench.discovery.walking import Discovery
from workbench.errors import WorkbenchError
from workbench.ledger.transfer.bundles import unpack_bundle, write_bundle
from workbench.ledger.ways_in import notes_in
from workbench.readers.contract import Position
from workbench.readers.sqlite import StoreError
from workbench.recall.importing import read_offers
from workbench.stores.notes import MARKDOWN
from workbench.why.change import period_of
from workbench.why.statements import read_statement
from workbench.zones import parse_zone

ROUNDS = 150
NOW = datetime(2026, 7, 1, tzinfo=UTC)
PIECES = [
    *(one.encode() for one in "\0\n\r\t \"'\\,;:.-+*/=#>|[]{}()09²٣é東\u2028\ufeff"),
    *b"null true [] {} -1 1e999 NaN 0000 9999 99999999999999999999 \\ud800 \\u0000 \xff ``` --- ..".split(),
]


def damaged(content, random):
    """With up to three cuts, copies, flipped bits, or odd pieces among its words or in place of one."""
    for _ in range(random.randint(1, 3)):
        words = [word.span() for word in re.finditer(rb'"[^"]*"|\w+', content)] or [(0, 0)]
        at, (start, end) = random.randrange(len(content) + 1), random.choice(words)
        before, after, piece = content[:at], content[at:], random.choice(PIECES)
        content = random.choice([
            before + piece + after,
            before + after[random.choice([1, 1, 8, 10**6]) :],
            before + content[start:end] + after,
            before + bytes(one ^ 1 << random.randrange(8) for one in after[:1]) + after[1:],
            content[:start] + piece + content[end:],
            content[:start] + piece + content[end:],
        ])  # fmt: skip
    return content


def damaged_file(content, random):
    """A database has its rows at the ends of its pages, which must keep their places."""
    if not content.startswith(b"SQLite"):
        return damaged(content, random)
    end = 4096 * random.randint(1, len(content) // 4096)
    return content[: end - 600] + damaged(content[end - 600 : end], random)[:600].ljust(600) + content[end:]


def refusals(parse, *samples):
    """The samples themselves must be taken, and any error but our own fails the test."""
    random, causes = Random(0), []
    for sample in samples:
        parse(sample)
    for _ in range(ROUNDS):
        try:
            parse(damaged(random.choice(samples), random))
        except WorkbenchError as error:
            causes.append(str(error))
    return causes


def test_typed_periods_zones_and_schedules():
    def period(typed):
        chosen = period_of(typed.decode(errors="replace"), Selection("Asia/Tokyo"), NOW)
        first, last = chosen.seconds()
        assert first < last
        assert (before := chosen.previous()) is None or before.until < chosen.since
        assert "day >=" in chosen.sql()

    def schedule(typed):
        assert next_after(typed.decode(errors="replace"), "Europe/Berlin", NOW.timestamp()) > NOW.timestamp()

    assert refusals(period, b"2026-03-01..2026-03-07", b"2026-03", b"7d", b"0001-01-01..9999-12-31")
    assert refusals(lambda typed: parse_zone(typed.decode(errors="replace")), b"Europe/Berlin", b"UTC")
    assert refusals(schedule, b"mon-fri 8:30", b"monthly 15 6am", b"every 15 minutes", b"*/5 9-17 1,15 * 1#2")


def test_a_search_marks_only_places_within_the_text():
    def search(typed):
        text = typed.decode(errors="replace")
        assert all(0 <= start <= end <= len(text) for start, end in terms.spans_of(terms.parse(text), text))

    assert refusals(search, '"rate limit" retry* C++ crème İstanbul 数据库 a_b.py'.encode()) == []


CONFIG = b"""timezone = "UTC"
currency = {code = "EUR", per_usd = 0.92}
budgets = [{limit_usd = 500}]
accounts.work.claude = "~/work"
providers.own = {url = "http://127.0.0.1:1/v1", timeout_seconds = 5}
prices = [{model = "m", input = 3, output = 15, valid_from = 2026-01-01}]
"""
ENTRY = {"id": "a", "session_id": "s1", "body": "Use uv", "status": "approved", "evidence": [{"snippets": ["uv"]}]}


def price_list(path):
    assert [import_list(path, path.parent / path.stem)] == load_lists(path.parent / path.stem)


def notes(path):
    with path.open("rb") as file:
        return list(notes_in(file, path, {}))


@pytest.mark.parametrize(
    ("parse", "sample"),
    [
        (lambda path: parse_config(path.read_text("utf-8", "replace"), path), CONFIG),
        (price_list, b'{"data": [{"id": "a/b", "pricing": {"prompt": "0.000003", "completion": "0.000015"}}]}'),
        (price_list, b'{"b": {"input_cost_per_token": 3e-06, "output_cost_per_token": 1.5e-05}}'),
        (read_statement, b'date,model,cost_usd,output_tokens\n2026-07-01,m,1.25,"1,000"\n13/07/2026 9:00 +02,m,$2,5\n'),
        (read_offers, f"{json.dumps(ENTRY)}\n".encode() * 2),
        (notes, b'{"kind": "note", "text": "Use uv", "metadata": {"n": 1}}\n' * 2),
    ],
    ids=["settings", "OpenRouter's prices", "LiteLLM's prices", "statement", "Recall", "notes"],
)
def test_a_saved_file_is_read_or_named(parse, sample, tmp_path):
    def read(content):
        path.write_bytes(content)
        parse(path)

    path = tmp_path / "saved.txt"
    assert {str(path) in cause for cause in refusals(read, sample)} == {True}


@pytest.mark.parametrize("line", ['timezone =\xa0"UTC"', "timezone = “UTC”"])
def test_a_setting_pasted_from_a_page_is_refused_with_the_cause(line):
    with pytest.raises(WorkbenchError, match=r"line 1.*no-break spaces or curly quotes"):
        parse_config(line, "config.toml")


def test_each_fact_of_a_markdown_file_lies_on_its_lines(tmp_path):
    def read(content):
        path.write_text(content.decode(errors="replace"), encoding="utf-8")
        lines = path.read_text(encoding="utf-8").replace("\0", "\ufffd").split("\n")
        for fact in MARKDOWN.facts(str(path), is_fresh=True):
            assert fact.content.partition(" ")[0] in "".join(lines[fact.line - 1 : fact.end_line])

    path = tmp_path / "CLAUDE.md"
    sample = b"---\na: b\n---\n# Rules\nUse uv.\n\n- One\n  1. Two\n> Three\n\n```\nx\n```\n|a|\n|-|\n\nLast\n===\n"
    assert refusals(read, sample) == []


def test_a_damaged_bundle_is_refused_or_has_the_same_events(tmp_path):
    def unpack(content):
        bundle.write_bytes(gzip.compress(content, 1))
        (folder := tmp_path / str(next(numbers))).mkdir()
        unpack_bundle(bundle, folder, "The bundle")
        assert (folder / "ledger/events.jsonl").read_bytes() == store.events.read_bytes()

    store, bundle, numbers = signed(tmp_path / "store", "One").store, tmp_path / "bundle", iter(range(ROUNDS + 1))
    write_bundle(store, bundle)
    assert {cause[:10] for cause in refusals(unpack, gzip.decompress(bundle.read_bytes()))} == {"The bundle"}


@pytest.mark.parametrize("fixture", FIXTURES, ids=[f"{one.reader}-{one.agent}" for one in FIXTURES])
def test_a_reader_names_the_damage_that_stops_it(fixture, home, tmp_path):
    fixture.write(home, story(turns=2))
    random, roots = Random(0), roots_of_store(home)
    files = {path: path.read_bytes() for path in sorted(contents(home))}
    writers = [
        SegmentWriter(tmp_path, layer, last_job_number(tmp_path, layer), Sieve([], layer))
        for layer in ("usage", "text")
    ]
    sources = list(Discovery().find(roots))
    for path in random.choices(list(files), k=ROUNDS // 5):
        path.write_bytes(damaged_file(files[path], random))
        for writer, source in ((writer, source) for writer in writers for source in sources):
            with suppress(ValueError, StoreError):
                list(READERS[source.root.reader].read(source, Position(), writer.rows))
            writer.attribute_to(source, READERS[source.root.reader])
        path.write_bytes(files[path])
    for writer in writers:
        writer.flush()
    assert writers[1].segments


def test_damaged_sources_leave_anothers_totals_alone(home):
    random = Random(0)
    for number, fixture in enumerate(FIXTURES * (ROUNDS // 150)):
        path = fixture.write(home / f"copy{number}", story(f"d{number}", 2))
        path.write_bytes(damaged_file(path.read_bytes(), random))
    Claude("whole").user("Go").reply("m1").write(home / "whole")
    history = workbench.open(stores=sorted(home.iterdir()), tz="UTC")

    for table in ("sessions", "spend", "cost_attribution"):
        # 1,000 tokens at $5 a million, and 100 at $25.
        costs = history.sql(f"select session_id, sum(cost_usd) from {table} group by 1").rows()
        assert dict(costs)["claude:whole"] == Decimal("0.0075")
    assert history.sql("from messages").height > len(FIXTURES)
