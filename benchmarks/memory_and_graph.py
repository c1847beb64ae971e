"""The memory functions beside plain NumPy, and the map and the code graph at size."""

import os
import random
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from figures import Figure, listed, ratio, spelled
from measuring import WORKBENCH, Command, seconds
from page import time_map
from setting import Setting

import workbench
from workbench import memory
from workbench.memory import hrr

sys.path.append(str(Path(__file__).parent.parent / "data-fixtures"))
from demo_memory import add_fact, new_store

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


def blocked_pairs(unit: Any, *, is_half: bool = False) -> set[tuple[int, int]]:
    pairs: set[tuple[int, int]] = set()
    for top in range(0, len(unit), 1000):
        left = top if is_half else 0
        a, b = np.nonzero(unit[top : top + 1000] @ unit[left:].T >= THRESHOLD)
        pairs.update(pair for pair in zip((a + top).tolist(), (b + left).tolist(), strict=True) if pair[0] < pair[1])
    return pairs


def against_numpy(home: Path, rounds: int) -> Iterator[Figure]:
    with closing(sqlite3.connect(home / ".tracedecay/user-memory.db")) as store:
        unit = np.array(
            [hrr.from_blob(blob, "real") for (blob,) in store.execute("select hrr_vector from memory_facts")]
        )
    a, b, _ = memory.similar_pairs(unit, THRESHOLD)
    if set(zip(a.tolist(), b.tolist(), strict=True)) != blocked_pairs(unit):
        sys.exit("The pairs are not those of NumPy.")
    jobs: dict[str, Callable[[], object]] = {
        "blocked NumPy": partial(blocked_pairs, unit),
        "its upper half alone": partial(blocked_pairs, unit, is_half=True),
        "all pairs": partial(memory.similar_pairs, unit, THRESHOLD),
        "projection": partial(memory.project, unit),
        "memory plan": Command([WORKBENCH, "memory", "plan", "--json"], home).output,
    }
    taken = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    times = {name: median(one[name] for one in taken) for name in jobs}
    times["full SVD"] = seconds(lambda: np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False))

    def of(*names: str) -> dict[str, float]:
        return {name: times[name] for name in names}

    pairs = ratio(f"All pairs of {len(unit):,} facts, over NumPy's product", of("all pairs", "blocked NumPy"), 0.5)
    yield pairs._replace(beside=f"{pairs.beside}, {listed(of('its upper half alone'))}")
    yield ratio("A whole `memory plan`, over that product", of("memory plan", "blocked NumPy"), 3)
    yield ratio("The projection, over a full SVD", of("projection", "full SVD"), 0.1)


def at_scale(home: Path, count: int) -> Iterator[Figure]:
    commands = {f"`memory {name}`": [WORKBENCH, "memory", name, "--json"] for name in ("plan", "similar")}
    commands["the map"] = [sys.executable, "-c", "import workbench; workbench.open().memory.map()"]
    for name, arguments in commands.items():
        taken, peak = Command(arguments, home).seconds_and_megabytes()
        yield Figure(f"{count:,} facts: peak memory of {name}", peak, "MB", 4000, spelled(taken, "s"))


def in_the_graph(store: Path) -> Iterator[Figure]:
    history, rng = workbench.open(stores=store), random.Random(0)
    loading = listed({"the first load": seconds(history.code_graph)})
    hubs = history.code_graph().symbols.top_k(5, by="degree")["symbol_id"].to_list()
    symbols = hubs + rng.sample(history.code_graph().symbols["symbol_id"].to_list(), 200)
    queries: dict[str, Callable[[str], object]] = {
        "neighbour queries": lambda symbol: history.code_graph().neighbours(symbol),
        "paths": lambda symbol: history.code_graph().path(symbol, rng.choice(symbols)),
    }
    for name, query in queries.items():
        slowest = max(seconds(partial(query, symbol)) for symbol in symbols)
        yield Figure(f"{EDGES:,} edges: the slowest of {len(symbols)} {name}", slowest, "s", 0.2, loading)


def measure(setting: Setting) -> Iterator[Figure]:
    usual, mapped, large = map(setting.size, (20_000, 50_000, 100_000))
    homes = {count: store_of_facts(setting.work, count) for count in (usual, mapped, large)}
    code = store_of_code(setting.work)
    for home in homes.values():
        shutil.rmtree(home / "workbench", ignore_errors=True)
    os.sync()
    yield from against_numpy(homes[usual], setting.rounds(3))
    yield from at_scale(homes[large], large)
    drawn, frame = time_map(Command([WORKBENCH, "dashboard", "--port", "0"], homes[mapped]))
    name = f"A map of {mapped:,} points under zoom and hover, 95th percentile of a frame"
    yield Figure(name, frame, "ms", 34, listed({"it is drawn after": drawn}))
    yield from in_the_graph(code)
