"""Time the memory functions beside plain NumPy, and the map and the code graph at size.

    python benchmarks/memory_and_graph.py --work DIR

The exit status is 1 if a target is missed.
"""

import argparse
import os
import random
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from measuring import WORKBENCH, Command, verdict
from page import time_map

import workbench
from workbench import memory
from workbench.memory import hrr

sys.path.append(str(Path(__file__).parent.parent / "data-fixtures"))
from demo_memory import add_fact, new_store

# The most that each figure may be.
TARGETS = {
    "All pairs / blocked NumPy": 0.5,
    "Projection / full SVD": 0.1,
    "`memory plan` / blocked NumPy": 3,
    "100,000 facts: peak memory of `memory plan`, MB": 4000,
    "100,000 facts: peak memory of `memory similar`, MB": 4000,
    "100,000 facts: peak memory of the map, MB": 4000,
    "Map of 50,000 points: 95th percentile of a frame, ms": 34,
    "A million edges: slowest neighbours, s": 0.2,
    "A million edges: slowest path, s": 0.2,
}
THRESHOLD = 0.85
SYMBOLS, EDGES = 200_000, 1_000_000


def store_of_facts(work: Path, count: int) -> Path:
    """Words follow Zipf's law. One fact in fifty repeats another, and one in twenty changes a word of one."""
    home = work / f"facts-{count}"
    if not (path := home / ".tracedecay/user-memory.db").exists():
        rng = random.Random(count)
        words = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(3, 9))) for _ in range(12_000)]
        weights, texts = list(accumulate(1 / (rank + 3) for rank in range(len(words)))), ["The first fact"]
        known = set(texts)
        while len(texts) < count:
            chance, earlier = rng.random(), rng.choice(texts).split()
            if chance < 0.02:
                earlier[-1] += "."
            elif chance < 0.07:
                earlier[rng.randrange(len(earlier))] = rng.choice([*rng.choices(words, k=2), "not", str(len(texts))])
            else:
                earlier = rng.choices(words, cum_weights=weights, k=rng.randint(5, 22))
            if (text := " ".join(earlier)) not in known:
                known.add(text)
                texts.append(text)
        with new_store(draft := path.with_suffix(".draft")) as store:
            for number, text in enumerate(texts):
                category = ("project", "tool", "decision", "general")[len(text.split()) % 4]
                add_fact(
                    store, text, category=category, trust_score=rng.random(), created_at=1_770_000_000 + 90 * number
                )
        draft.rename(path)
    return home


def store_of_code(work: Path) -> Path:
    """Half of the edges stay near their source, and the others go mostly to a few hubs."""
    if not (path := work / "code/.tracedecay/tracedecay.db").exists():
        rng = np.random.default_rng(0)
        sources = rng.integers(SYMBOLS, size=EDGES)
        near, hubs = (sources + rng.integers(1, 60, EDGES)) % SYMBOLS, (SYMBOLS * rng.random(EDGES) ** 4).astype(int)
        ids = [f"function:{number * 2654435761 % 2**32:032x}" for number in range(SYMBOLS)]
        with new_store(draft := path.with_suffix(".draft")) as store:
            nodes = ((one, f"f{number}", f"src/m{number // 4000}/f{number // 40}.rs") for number, one in enumerate(ids))
            store.executemany("insert into nodes values (?1, 'function', ?2, ?3 || '::' || ?2, ?3, 1, 9, ?2)", nodes)
            ends = zip(sources.tolist(), np.where(rng.random(EDGES) < 0.5, near, hubs).tolist(), strict=True)
            store.executemany("insert into edges values (?, ?, 'calls', 1)", ((ids[a], ids[b]) for a, b in ends))
        draft.rename(path)
    return path


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def blocked_pairs(unit: Any, *, is_half: bool = False) -> set[tuple[int, int]]:
    pairs: set[tuple[int, int]] = set()
    for top in range(0, len(unit), 1000):
        left = top if is_half else 0
        a, b = np.nonzero(unit[top : top + 1000] @ unit[left:].T >= THRESHOLD)
        pairs.update(pair for pair in zip((a + top).tolist(), (b + left).tolist(), strict=True) if pair[0] < pair[1])
    return pairs


def against_numpy(home: Path, rounds: int) -> dict[str, float]:
    with closing(sqlite3.connect(home / ".tracedecay/user-memory.db")) as store:
        unit = np.array(
            [hrr.from_blob(blob, "real") for (blob,) in store.execute("select hrr_vector from memory_facts")]
        )
    a, b, _ = memory.similar_pairs(unit, THRESHOLD)
    if set(zip(a.tolist(), b.tolist(), strict=True)) != blocked_pairs(unit):
        sys.exit("The pairs are not those of NumPy.")
    jobs: dict[str, Callable[[], object]] = {
        "blocked NumPy": partial(blocked_pairs, unit),
        "blocked NumPy, upper half only": partial(blocked_pairs, unit, is_half=True),
        "all pairs": partial(memory.similar_pairs, unit, THRESHOLD),
        "projection": partial(memory.project, unit),
        "memory plan": Command([WORKBENCH, "memory", "plan", "--json"], home).output,
    }
    taken = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    times = {name: median(one[name] for one in taken) for name in jobs}
    times["full SVD"] = seconds(lambda: np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False))
    print(f"{len(a):,} pairs:", ", ".join(f"{name} {time:.2f} s" for name, time in times.items()), flush=True)
    return {
        "All pairs / blocked NumPy": times["all pairs"] / times["blocked NumPy"],
        "Projection / full SVD": times["projection"] / times["full SVD"],
        "`memory plan` / blocked NumPy": times["memory plan"] / times["blocked NumPy"],
    }


def at_scale(home: Path) -> dict[str, float]:
    commands = {f"`memory {name}`": [WORKBENCH, "memory", name, "--json"] for name in ("plan", "similar")}
    commands["the map"] = [sys.executable, "-c", "import workbench; workbench.open().memory.map()"]
    figures = {}
    for name, arguments in commands.items():
        started = time.perf_counter()
        figures[f"100,000 facts: peak memory of {name}, MB"] = Command(arguments, home).peak_megabytes()
        print(f"100,000 facts: {name} {time.perf_counter() - started:.1f} s", flush=True)
    return figures


def in_the_graph(store: Path) -> dict[str, float]:
    history, rng = workbench.open(stores=store), random.Random(0)
    print(f"Loading the graph: {seconds(history.code_graph):.1f} s", flush=True)
    hubs = history.code_graph().symbols.top_k(5, by="degree")["symbol_id"].to_list()
    symbols = hubs + rng.sample(history.code_graph().symbols["symbol_id"].to_list(), 200)
    return {
        "A million edges: slowest neighbours, s": max(
            seconds(lambda: history.code_graph().neighbours(symbol))  # noqa: B023
            for symbol in symbols
        ),
        "A million edges: slowest path, s": max(
            seconds(lambda: history.code_graph().path(symbol, rng.choice(symbols)))  # noqa: B023
            for symbol in symbols
        ),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder, where the stores are kept")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    work = options.work.absolute()
    os.environ["WORKBENCH_HOME"] = str(work / "code/workbench")
    homes = {count: store_of_facts(work, count) for count in (20_000, 50_000, 100_000)}
    code = store_of_code(work)
    os.sync()

    figures = against_numpy(homes[20_000], options.rounds) | at_scale(homes[100_000])
    drawn, frame = time_map(Command([WORKBENCH, "dashboard", "--port", "0"], homes[50_000]))
    print(f"The map is drawn after {drawn:.1f} s", flush=True)
    figures["Map of 50,000 points: 95th percentile of a frame, ms"] = frame
    return verdict(figures | in_the_graph(code), TARGETS)


if __name__ == "__main__":
    sys.exit(main())
