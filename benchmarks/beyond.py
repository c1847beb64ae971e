"""Time a backup, a push to PostgreSQL or queries on Spark, and check what they give.

python benchmarks/beyond.py --work DIR --mb 1000 backup
python benchmarks/beyond.py --work DIR --mb 1000 postgresql://HOST/EMPTY_DATABASE
python benchmarks/beyond.py --work DIR --mb 1000 sc://HOST
"""

import os
import shutil
import sys
import time

from corpus import Corpus, parse_options
from measuring import WORKBENCH, Command, size_of


def command(corpus: Corpus, *arguments: str, **variables: str) -> Command:
    """It may reach the network."""
    made = Command([WORKBENCH, *arguments], corpus.home, isolation=[])
    made.environment |= {"PYTHONPATH": os.environ.get("PYTHONPATH", ""), "WORKBENCH_BACKUP_PASSPHRASE": "x"} | variables
    return made


def measure(title: str, timed: Command) -> None:
    started, peak = time.perf_counter(), timed.peak_megabytes()
    print(f"| {title} | {time.perf_counter() - started:.2f} s | {peak:.0f} MB |", flush=True)


def backing_up(corpus: Corpus) -> None:
    folder, other = corpus.home / "backups", {"WORKBENCH_HOME": str(corpus.home / "restored")}
    measure("Backup", command(corpus, "backup", str(folder / "one")))
    measure(f"Restore of {size_of(folder) / 1e6:.1f} MB", command(corpus, "restore", str(folder / "one"), **other))
    shutil.rmtree(folder)
    assert command(corpus, "cost", "--json", **other).output() == corpus.cost.output()


def pushing(corpus: Corpus, address: str) -> None:
    import psycopg

    push = command(corpus, "push", address)
    measure("First push", push)
    query = "select started_at::date, sum(output_tokens) from workbench.spend group by 1"
    with psycopg.connect(address) as connection:
        started = time.perf_counter()
        days = connection.execute(query).fetchall()
        print(f"| Tokens by day, from `spend` | {time.perf_counter() - started:.2f} s | |")
    assert sum(tokens for _, tokens in days) == sum(row["output_tokens"] for row in corpus.truth["usage"])
    measure("Nothing new", push)
    corpus.grow()
    measure("One transcript grew", push)
    measure("With all text", command(corpus, "push", address, "--text", "*"))
    measure("A search by words", command(corpus, "search", corpus.truth["needles"][0], "--team", address))


def on_spark(corpus: Corpus, address: str) -> None:
    for name in ("cost", "explain", "cache-misses"):
        expected, there = command(corpus, name).output(), command(corpus, name, "--engine", address)
        started = time.perf_counter()
        assert there.output() == expected
        print(f"| {name} | {time.perf_counter() - started:.2f} s | |", flush=True)


def main() -> None:
    what = sys.argv.pop() if len(sys.argv) > 1 and not sys.argv[-1].startswith("-") else ""
    corpus, _ = parse_options(__doc__)
    corpus.sync.output()
    try:
        if what == "backup":
            backing_up(corpus)
        else:
            (on_spark if what.startswith("sc:") else pushing)(corpus, what)
    finally:
        corpus.shrink_back()


if __name__ == "__main__":
    main()
