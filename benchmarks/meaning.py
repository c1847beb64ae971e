"""How often search by meaning finds the answer, and how fast it is."""

import json
import os
import random
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
from corpus import Corpus
from figures import Figure, listed, ratio
from measuring import WORKBENCH, Command, seconds
from setting import Setting

import workbench
from workbench.history import History
from workbench.models.embedders import MAX_TOKENS, LocalEmbedder
from workbench.search.results import Mode
from workbench.search.semantic.store import Passage, as_bytes

_MODES: tuple[Mode, ...] = ("words", "semantic", "hybrid")
_QUESTIONS = [json.loads(line) for line in Path(__file__).with_name("questions.jsonl").read_text().splitlines()]


def opened(home: Path, work: Path) -> History:
    shutil.rmtree(work / "meaning/archive", ignore_errors=True)
    os.environ.update(HOME=str(home), WORKBENCH_HOME=str(work / "meaning"))
    return workbench.open()


def answers(history: History) -> Iterator[Figure]:
    history.meaning.build()
    found: dict[str, set[int]] = {
        mode: {
            number
            for number, one in enumerate(_QUESTIONS)
            if any(hit.message_id in one["answers"] for hit in history.search(one["question"], mode, limit=10).rows)
        }
        for mode in _MODES
    }
    found["FTS5 on any word"] = found_by_any_word(history)
    counts = {mode: len(numbers) for mode, numbers in found.items()}
    name = f"Of {len(_QUESTIONS)} questions, those that words answer in their top ten, over hybrid"
    yield Figure(name, counts["words"] / counts["hybrid"], "", 1 / 1.3, listed(counts, ""))
    lost = [number for number in found["words"] - found["hybrid"] if _QUESTIONS[number]["kind"] == "identifier"]
    yield Figure("Identifiers that words find and hybrid loses", len(lost), "", 0)


def found_by_any_word(history: History) -> set[int]:
    """A stronger baseline than our search by words, which wants them all: BM25 over stems."""
    database = sqlite3.connect(":memory:")
    database.execute("create virtual table texts using fts5(message_id unindexed, text, tokenize = porter)")
    rows = history.sql("select message_id, text from messages where role in ('user', 'assistant')").rows()
    database.executemany("insert into texts values (?, ?)", rows)

    def best(question: str) -> set[str]:
        words = " OR ".join(f'"{word}"' for word in question.split())
        return {one for (one,) in database.execute("select message_id from texts(?) order by rank limit 10", [words])}

    return {number for number, one in enumerate(_QUESTIONS) if best(one["question"]) & set(one["answers"])}


def indexing(history: History, rounds: int) -> Iterator[Figure]:
    """The bare model gets the same passages, sorted by length, in batches of whichever size is quickest."""
    history.searcher.refresh()
    embedder = history.models.fetch_embedder()
    assert isinstance(embedder, LocalEmbedder)
    tokenizer, session = embedder.engine
    built = history.meaning.build()
    texts = [row["text"] for row in history.meaning.fresh()[0].store.file.rows("select distinct text from passages")]

    def bare(texts: list[str], size: int) -> float:
        started = time.perf_counter()
        tokens = sorted((one.ids[:MAX_TOKENS] for one in tokenizer.encode_batch_fast(texts)), key=len)
        for batch in (tokens[start : start + size] for start in range(0, len(tokens), size)):
            ids = np.array([one + [0] * (len(batch[-1]) - len(one)) for one in batch])
            session.run(None, {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0})
        return time.perf_counter() - started

    size = min((1, 2, 4, 16), key=lambda size: min(bare(texts[:256], size) for _ in range(3)))
    turns = [(seconds(lambda: history.meaning.build(rebuild=True)), bare(texts, size)) for _ in range(rounds)]
    times = dict(zip(("Workbench", "bare"), map(median, zip(*turns, strict=True)), strict=True))
    yield ratio(f"Indexing {built.embedded:,} passages, over the bare model", times, 1 / 0.8)
    yield Figure("Passages embedded when nothing has changed", history.meaning.build().embedded, "", 0)


def querying(history: History, home: Path, count: int) -> Iterator[Figure]:
    """The real passages are repeated, each time with some noise on their vectors."""
    store, noise = history.meaning.fresh()[0].store, np.random.default_rng(1)
    real = store.file.rows(f"select {', '.join(Passage._fields)}, vector, text from passages")
    while (missing := count - store.count()) > 0:
        rows = []
        for *place, vector, text in (row.values() for row in real[:missing]):
            moved = (own := np.frombuffer(vector, "<f2")) + noise.normal(0, 0.03, own.shape)
            rows.append((Passage(*place), as_bytes(moved / np.linalg.norm(moved)), text))
        store.add(store.file.mark(), rows)
    history.search("to warm up", "semantic")
    questions = [one["question"] for one in random.Random(1).sample(_QUESTIONS, 40)]
    for mode in _MODES[1:]:
        each = median(seconds(partial(history.search, question, mode, limit=10)) for question in questions)
        command = Command([WORKBENCH, "search", f"--{mode}", "a lost connection"], home)
        command.environment["WORKBENCH_HOME"] = os.environ["WORKBENCH_HOME"]
        whole = listed({"as a command": median(command.seconds() for _ in range(3))})
        yield Figure(f"A {mode} query over {store.count():,} passages, in process", each, "s", 0.1, whole)


def measure(setting: Setting) -> Iterator[Figure]:
    home = Corpus(setting.work, setting.size(30), 1).home
    with patch.dict(os.environ), chdir(setting.work):
        if setting.options.samples:
            yield from answers(opened(setting.options.samples, setting.work))
        yield from indexing(history := opened(home, setting.work), setting.rounds(3))
        yield from querying(history, home, setting.size(200_000))
