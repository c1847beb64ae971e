"""Measure how often search by meaning finds the answer, and how fast it is.

    python benchmarks/meaning.py --work DIR [--samples HOME]

HOME holds the public transcripts that questions.jsonl asks about. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import random
import shutil
import sqlite3
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from corpus import Corpus
from measuring import WORKBENCH, Command, verdict

import workbench
from workbench.history import History
from workbench.models.embedders import MAX_TOKENS, LocalEmbedder
from workbench.search.results import Mode
from workbench.search.semantic.store import Passage, as_bytes

# The most that each figure may be.
TARGETS = {
    "Found by words / by hybrid": 1 / 1.3,
    "Identifiers that hybrid loses": 0,
    "Indexing's time / the bare model's": 1 / 0.8,
    "Embedded when nothing has changed": 0,
    "Semantic query over 200,000 passages, s": 0.1,
    "Hybrid query over 200,000 passages, s": 0.1,
}

_MODES: tuple[Mode, ...] = ("words", "semantic", "hybrid")
_PASSAGES = 200_000
_QUESTIONS = [json.loads(line) for line in Path(__file__).with_name("questions.jsonl").read_text().splitlines()]


def opened(home: Path, work: Path) -> History:
    shutil.rmtree(work / "meaning/archive", ignore_errors=True)
    os.environ.update(HOME=str(home), WORKBENCH_HOME=str(work / "meaning"))
    os.chdir(work)
    return workbench.open()


def answers(history: History) -> dict[str, float]:
    history.meaning.build()
    found: dict[str, set[int]] = {
        mode: {
            number
            for number, one in enumerate(_QUESTIONS)
            if any(hit.message_id in one["answers"] for hit in history.search(one["question"], mode, limit=10).rows)
        }
        for mode in _MODES
    }
    found["FTS5, on any of the words"] = found_by_any_word(history)
    for mode, numbers in found.items():
        print(f"In the top ten of {mode}:", dict(Counter(_QUESTIONS[number]["kind"] for number in numbers)))
    lost = [number for number in found["words"] - found["hybrid"] if _QUESTIONS[number]["kind"] == "identifier"]
    return {
        "Found by words / by hybrid": len(found["words"]) / len(found["hybrid"]),
        "Identifiers that hybrid loses": len(lost),
    }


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


def indexing(history: History) -> dict[str, float]:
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

    def rebuilt() -> float:
        started = time.perf_counter()
        history.meaning.build(rebuild=True)
        return time.perf_counter() - started

    size = min((1, 2, 4, 16), key=lambda size: min(bare(texts[:256], size) for _ in range(3)))
    ours, theirs = map(median, zip(*[(rebuilt(), bare(texts, size)) for _ in range(3)], strict=True))
    print(f"{built.embedded:,} passages: {built.embedded / ours:.0f} a second, bare {len(texts) / theirs:.0f}")
    return {
        "Indexing's time / the bare model's": ours / theirs,
        "Embedded when nothing has changed": history.meaning.build().embedded,
    }


def querying(history: History, home: Path) -> dict[str, float]:
    """The real passages are repeated, each time with some noise on their vectors."""
    store, noise = history.meaning.fresh()[0].store, np.random.default_rng(1)
    real = store.file.rows(f"select {', '.join(Passage._fields)}, vector, text from passages")
    while (missing := _PASSAGES - store.count()) > 0:
        rows = []
        for *place, vector, text in (row.values() for row in real[:missing]):
            moved = (own := np.frombuffer(vector, "<f2")) + noise.normal(0, 0.03, own.shape)
            rows.append((Passage(*place), as_bytes(moved / np.linalg.norm(moved)), text))
        store.add(store.file.mark(), rows)
    history.search("to warm up", "semantic")
    figures, questions = {}, [one["question"] for one in random.Random(1).sample(_QUESTIONS, 40)]
    for mode in _MODES[1:]:
        times = []
        for question in questions:
            started = time.perf_counter()
            history.search(question, mode, limit=10)
            times.append(time.perf_counter() - started)
        command = Command([WORKBENCH, "search", f"--{mode}", "a lost connection"], home)
        command.environment["WORKBENCH_HOME"] = os.environ["WORKBENCH_HOME"]
        whole = median(command.seconds() for _ in range(3))
        print(f"{mode}: 95th percentile {quantiles(times, n=20)[-1]:.3f} s, as a command {whole:.2f} s")
        figures[f"{mode.capitalize()} query over 200,000 passages, s"] = median(times)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=lambda text: Path(text).absolute(), required=True, help="a scratch folder")
    parser.add_argument("--samples", type=lambda text: Path(text).absolute(), metavar="HOME")
    parser.add_argument("--mb", type=int, default=30)
    options = parser.parse_args()
    home = Corpus(options.work, options.mb, 1).home
    figures = answers(opened(options.samples, options.work)) if options.samples else {}
    figures |= indexing(history := opened(home, options.work))
    return verdict(figures | querying(history, home), TARGETS)


if __name__ == "__main__":
    sys.exit(main())
