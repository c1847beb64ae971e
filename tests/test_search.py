"""Search finds what a plain reading of the text would, once, and never a secret."""

import random
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from conftest import enter_home, make_corpus, recorded, rounds
from hypothesis import example, given, settings
from hypothesis import strategies as st
from transcripts import Claude, Codex

import workbench

KEY = "ghp_" + "Zq7" * 12
LONG = " and so on" * 60  # The index does not keep such a text.


def found(text, mode="words", **options):
    return sorted(hit.message_id or hit.role for hit in workbench.open(tz="UTC").search(text, mode, **options).rows)


@pytest.mark.all_threads
def test_every_needle_of_a_corpus_is_found_once_by_each_mode(home):
    needles = make_corpus(home, 40, 5)["needles"]
    history = workbench.open()
    assert len(needles) > 3
    for needle in needles:
        for mode, text in {"words": needle, "exact": needle[1:], "regex": rf"{needle[:7]}\w{{5}} na.ve"}.items():
            (hit,) = history.search(text, mode).rows
            assert (hit.role, needle in hit.snippet) == ("user", True)
    assert history.search("naive 日本").total == len(needles)


@pytest.mark.parametrize("mode", ["words", "exact", "regex"])
def test_each_kind_of_text_is_found_and_has_its_facets(mode, home):
    session = Claude().user("wombat asked").reply("a", {"type": "thinking", "thinking": f"wombat thought{LONG}"})
    session.call("b", "Bash", {"command": f"echo 1\nwombat{LONG}"}, f"{LONG} wombat printed").reply("c", "wombat said")
    session.user("wombat summarised", isCompactSummary=True).write(home)
    Codex("t1", datetime(2026, 8, 1, tzinfo=UTC)).turn("a", "wombat too", "gpt-5").write(home)
    history = workbench.open(tz="UTC")

    results = history.search("wombat", mode, facets=True)

    assert all([hit.snippet[start:end] for start, end in hit.marks] == ["wombat"] for hit in results.rows)
    roles = {"user": 2, "assistant": 1, "summary": 1, "thinking": 1, "tool_input": 1, "tool_result": 1}
    assert (results.total, results.facets["role"], results.facets["tool"]) == (7, roles, {"Bash": 2})
    assert results.facets["agent"] == {"claude": 6, "codex": 1}
    for options, count in [
        ({"role": "thinking"}, 1), ({"tool": "Bash"}, 2), ({"agent": "codex"}, 1), ({"session": "s1"}, 6),
        ({"since": "2026-08-01"}, 1), ({"until": "2026-07-01"}, 6), ({"agent": "codex", "role": "tool"}, 0),
    ]:  # fmt: skip
        assert history.search("wombat", mode, **options).total == count


@pytest.mark.parametrize(
    ("typed", "text", "other"),
    [
        ("parse_config", "call parse_config()", "config parse"),
        ("src/app/main.py", "in /x/src/app/main.py:12", "src/main.py app"),
        ('"red fox"', "a Red fox", "fox red"),
        ("fox red", "a red fox", "a red hen"),
        ("migra*", "the migration", "emigrate"),
        ("foo.ba*", "foo.barbaz", "ba foo"),
        ("cafe", "un Café noir", "cafeteria"),
        ("CAFÉ", "un cafe\u0301 noir", "caf"),
        ("迁移", "运行数据库迁移脚本", "移动迁徙"),
        ("배포", "금요일에 배포한다", "포배"),
        ("сборка", "Сборка упала", "сбор"),
        ("C++", "written in c++ now", "written in C"),
        ("!=", "if a != b", "if a = b"),
        ("OR NOT (", "this or not that", "this or that"),
        ('say "hi', "say hi", "say ho"),
        ("a" * 100, f"x {'a' * 100} y", "a" * 99),
    ],
)
def test_words_work_as_typed(typed, text, other, home):
    Claude().reply("yes", text).reply("no", other).write(home)
    (hit,) = workbench.open().search(typed).rows
    assert (hit.message_id, bool(hit.marks)) == ("claude:yes", True)


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("failed", "3 \x1b[31mFAILED\x1b[0m"),
        ("ελληνικα", "Ελληνικά"),
        ("елка", "Ёлка"),
        ("istanbul", "İstanbul"),
        ("cafe", "cafe\u0301"),
        ("cat C++", "a cät in c++"),
    ],
)
def test_colours_accents_and_signs_hide_no_word(typed, text, home):
    Claude().reply("a", text).reply("b", "concatenate in C++").reply("c", "a cat in C").write(home)
    (hit,) = workbench.open().search(typed).rows
    assert (hit.message_id, bool(hit.marks)) == ("claude:a", True)


@pytest.mark.parametrize(
    ("typed", "marked"),
    [("lodz", "Łódź"), ("łódź", "Łódź"), ("strasse", "Straße"), ("GROẞE", "grosse"), ("soster", "søster")],
)
def test_a_letter_that_is_spelt_another_way_is_marked_too(typed, marked, home):
    Claude().reply("a", "Æ ß: die grosse Straße in Łódź, min søster").write(home)
    (hit,) = workbench.open().search(typed).rows
    assert [hit.snippet[start:end] for start, end in hit.marks] == [marked]


def test_a_title_is_found_unless_it_only_quotes_a_prompt(home):
    (session := Claude("a").user("Go on")).lines.append({"type": "ai-title", "aiTitle": "Walrus", "sessionId": "a"})
    session.write(home)
    Claude("b").user("A walrus").write(home)
    assert found("walrus") == found("alrus", "exact") == ["claude:b-0", "title"]


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[32msk-ant-api03-LEAKLEAKLEAKLEAK1\x1b[0m",
        "\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K=LEAKLEAK",
        'password\t= "LEAK"',
        "Bearer\tLEAKLEAKLEAKLEAK1",
        "mysql -u root -pLEAKLEAK shop",
    ],
)
def test_colours_and_tabs_hide_no_secret(text, home, run):
    Claude().call("a", "Bash", {"command": text}, text).write(home)
    assert "LEAK" not in run("session", "s1", "--full").out
    assert run("search", "--exact", "LEAK", "--json").json["total"] == 0


def test_what_people_wrote_and_what_is_about_the_words_comes_first(home):
    session = Claude().call("tool", "Bash", {}, "flaky test").reply("aside", f"A flaky test{LONG}")
    session.reply("about", "The flaky test").write(home)
    hits = workbench.open().search("flaky test").rows
    assert hits[0].message_id == "claude:about"


ALPHABET = [*"abAé日 \n\t\"\\/%_'.*[(\0{}:", "😀", "\\n"]
TEXTS = st.lists(st.sampled_from(ALPHABET), min_size=1, max_size=12).map("".join)


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """Sixty texts, in replies, results and the JSON of inputs."""
    rng, session, texts = random.Random(1), Claude(), {}
    for number in range(20):
        said, given_, printed = ("<" + "".join(rng.choices(ALPHABET, k=rng.choice([9, 400]))) for _ in range(3))
        session.reply(f"r{number}", said).call(f"c{number}", "T", {"k": given_}, printed)
        texts |= {(f"claude:r{number}", "assistant"): said, (f"claude:c{number}", "tool_result"): printed}
        texts[f"claude:c{number}", "tool_input"] = given_
    with pytest.MonkeyPatch.context() as patch:
        session.write(enter_home(patch, tmp_path_factory.mktemp("scan")))
        return workbench.open(), texts


@settings(max_examples=60)
@given(TEXTS.map(lambda text: text[:4]), st.booleans())
def test_exact_agrees_with_a_plain_scan(scanned, text, ignores_case):
    history, texts = scanned
    fold = str.lower if ignores_case else str
    hits = history.search(text, "exact", ignore_case=ignores_case, limit=100).rows
    places = {(hit.message_id, hit.role) for hit in hits}
    wanted = {place for place, whole in texts.items() if fold(text) in fold(whole)}
    # An input is searched with the JSON around its values.
    assert not wanted - places
    assert all(role == "tool_input" and re.search(r'["{}: ]', text) for _, role in places - wanted)
    if not ignores_case and text.isalnum():
        assert {hit.snippet[slice(*hit.marks[0])] for hit in hits} <= {text}


WORDS = [
    "abc",
    "ABC",
    "cab",
    "abcabc",
    "ab",
    "7",
    "café",
    "cafe\u0301",
    "abc\u0327\u0301",
    "日本",
    " ",
    " ",
    "_",
    ".",
    "\n",
]
PIECES = [
    "abc",
    "cab",
    "ca",
    "fe",
    "b",
    "7",
    " ",
    "_",
    r"\.",
    ".",
    r"\w",
    r"\d",
    r"\x61",
    "[a-c]",
    "[]|a]",
    "(abc|7)",
    "(?i:cab)",
]
PIECE = st.tuples(st.sampled_from(PIECES), st.sampled_from([*[""] * 6, "?", "*", "+", "{0,2}", "{2}", "+?", "|", "$"]))


@pytest.fixture(scope="module")
def worded(tmp_path_factory):
    """Texts with whole words, by which the index rules most of them out. One word is too long for it."""
    rng, session = random.Random(2), Claude()
    texts = ["<" + "".join(rng.choices(WORDS, k=rng.choice([3, 6, 150]))) for _ in range(150)]
    texts.append("x" * 70_000 + "abc7")
    for number, text in enumerate(texts):
        session.reply(str(number), text)
    with pytest.MonkeyPatch.context() as patch:
        session.write(enter_home(patch, tmp_path_factory.mktemp("words")))
        return workbench.open(), {f"claude:{number}": text for number, text in enumerate(texts)}


@settings(max_examples=rounds(150))
@given(st.lists(PIECE, min_size=1, max_size=4), st.booleans())
def test_a_pattern_agrees_with_a_plain_scan(worded, pieces, ignores_case):
    history, texts = worded
    pattern = "".join(map("".join, pieces))
    hits = history.search(pattern, "regex", ignore_case=ignores_case, limit=200).rows
    plain = re.compile(pattern, re.ASCII | re.MULTILINE | re.IGNORECASE * ignores_case)
    short = {name for name, text in texts.items() if len(text) < 10_000}
    assert {hit.message_id for hit in hits} & short == {name for name in short if plain.search(texts[name])}


@settings(max_examples=80)
@given(st.integers(0, 150), st.integers(0, 12), st.integers(1, 12))
@example(150, 0, 6)
def test_any_part_of_a_text_is_found_wherever_it_stands(worded, number, back, length):
    history, texts = worded
    part = texts[f"claude:{number}"][-back - length :][:length]
    hits = history.search(part, "exact", limit=200).rows
    assert {hit.message_id for hit in hits} == {name for name, text in texts.items() if part in text}


def test_a_search_that_stops_early_gives_the_same_pages(home):
    session = Claude()
    for number in range(1500):
        session.reply(str(number), "wombat" if number % 3 else "WOMBAT")
    session.write(home)
    history, newest = workbench.open(), [f"claude:{number}" for number in range(1499, 0, -1) if number % 3]
    for offset in (0, 10, 330, 995):
        results = history.search("wombat", "exact", limit=10, offset=offset)
        assert [hit.message_id for hit in results.rows] == newest[offset : offset + 10]
        assert results.is_total == (results.total == 1000)
    assert history.search("wombat", "exact", facets=True).facets["role"] == {"assistant": 1000}


@settings(max_examples=60)
@given(st.text(max_size=30) | TEXTS)
def test_no_words_are_a_mistake(scanned, text):
    assert scanned[0].search(text).total >= 0


def test_a_bad_pattern_or_filter_says_why(home, run):
    Claude().user("x").write(home)
    for arguments, cause in [
        (["--regex", "a("], "missing )"),
        (["x", "--role", "usr"], "user"),
        (["x", "--agent", "y"], "claude"),
    ]:
        ran = run("search", *arguments)
        assert (ran.status, cause in ran.err) == (2, True)


def test_a_secret_cannot_be_found_and_is_in_no_snippet_or_index(home, tmp_path):
    Claude().reply("a", f"wombat {KEY}{LONG}").call("b", "Bash", {"command": f"export T={KEY}"}).write(home)
    history = workbench.open(reveal=True)
    for text, mode in [(KEY, "words"), ("zq7*", "words"), ("Zq7", "exact"), ("ghp_.", "regex")]:
        assert history.search(text, mode).total == 0
    for mode in ("words", "exact"):
        assert history.search("wombat", mode).rows[0].snippet.startswith("wombat [secret]")
    assert history.search("[secret]", "exact").total == 2
    index = b"".join(path.read_bytes() for path in (tmp_path / "workbench/archive/cache/index").iterdir())
    assert b"zq7zq7" not in index.lower()


def test_secrets_are_listed_by_session_and_kind(home, run):
    url = "postgres://app:hunter22@db/x"
    Claude().user(f"GITHUB_TOKEN={KEY}").call("b", "Bash", {"command": url}, f"{KEY} {KEY[:-1]}X").write(home)
    ran = run("secrets", "--json")
    counts = [(row["kind"], row["secrets"], row["places"]) for row in ran.json["rows"]]
    assert sorted(counts) == [("GitHub token", 2, 3), ("password in a URL", 1, 1)]
    assert "Zq7" not in ran.out + run("sql", "from secrets").out


def test_the_index_follows_growth_forks_rereads_and_damage(home, tmp_path):
    original = Claude("s2").user("wombat first")
    original.fork("s3").user("wombat in the fork").write(home)
    assert [hit.session_id for hit in workbench.open().search("first").rows] == ["claude:s3"]

    original.lines.insert(0, original.lines[0] | {"uuid": "earlier", "timestamp": "2026-06-01T00:00:00Z"})
    original.lines[0]["message"] = {"role": "user", "content": "opening"}
    original.write(home)
    assert [hit.session_id for hit in workbench.open().search("first").rows] == ["claude:s2"]
    for number in range(30):  # Enough for small segments to be merged.
        original.reply(f"m{number}", f"wombat{LONG}").write(home)
        history = workbench.open()
        if number % 10 == 9:
            hits = history.search("wombat", limit=99).rows
            assert (len(hits), all("wombat" in hit.snippet for hit in hits)) == (number + 3, True)

    cache = tmp_path / "workbench/archive/cache"
    for path in [*cache.glob("index/*.idx"), *cache.glob("index/*.term"), *cache.glob("documents/*.parquet")]:
        path.write_bytes(b"damaged")
    assert len(found("wombat", limit=99)) == len(found("wombat", "exact", limit=99)) == 32
    shutil.rmtree(cache)
    assert len(found("wombat", limit=99)) == 32


def test_lcm_summaries_are_found_as_their_store_has_them(sample_store, home):
    path = sample_store("hermes", home / ".hermes") / "lcm.db"
    assert found("wombat") == []
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("update summary_nodes set summary = 'A wombat' where node_id = 1")
    assert found("wombat") == found("wombat", "exact") == ["summary"]


def test_tracedecays_own_counts_of_hits(sample_store):
    history = workbench.open(stores=sample_store("tracedecay/v14") / "sessions.db")
    want = recorded("tracedecay/expected.json")["lcm"]["fts_hits"]
    for query, count in want.items():
        roles = history.search(query.replace('"', ""), facets=True).facets["role"]
        # tracedecay indexes neither here.
        assert sum(roles.values()) - roles.get("summary", 0) - roles.get("tool_input", 0) == count
