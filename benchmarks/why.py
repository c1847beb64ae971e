"""The analyses of the bill, and the status line beside ccusage's."""

import json
import shutil
from collections.abc import Callable, Iterator

from corpus import Corpus
from figures import Figure, listed, ratio
from measuring import race
from setting import Setting


def measure(setting: Setting) -> Iterator[Figure]:
    corpus, rounds = setting.corpus, setting.rounds(3)
    corpus.archive_anew()
    commands = {"explain": corpus.command("explain", "--json"), "cost": corpus.cost}
    race(commands, 1)
    yield ratio("`explain`, over a repeat cost report", race(commands, rounds), 2)
    new = race(commands, rounds, lambda: _forget(corpus, "explain", "cost"))
    yield ratio("The same, with neither answer cached", new, 2)
    with corpus.growing() as grow:
        yield from _attributing(corpus, rounds, grow)
        yield from _status_line(setting, rounds, grow)


def _forget(corpus: Corpus, *caches: str) -> None:
    for path in (path for name in caches for path in corpus.home.glob(f"workbench/archive/cache/{name}*")):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _attributing(corpus: Corpus, rounds: int, grow: Callable[[], None]) -> Iterator[Figure]:
    command = corpus.command("attribution", "--json")
    whole = race({"all": command}, rounds, lambda: _forget(corpus, "attribution"))
    yield Figure("All attribution, from nothing", whole["all"], "s", 3, listed(race({"a repeat": command}, rounds)))
    yield ratio("Attribution after one transcript grew, over that", race({"one": command}, rounds, grow) | whole, 0.5)


def _status_line(setting: Setting, rounds: int, grow: Callable[[], None]) -> Iterator[Figure]:
    """ccusage keeps its line for a second, unless the transcript has changed; that is turned off."""
    corpus = setting.corpus
    commands = {
        "Workbench": corpus.command("statusline"),
        "ccusage": setting.peer("ccusage", "statusline --offline --no-cache"),
    }
    hook = {"session_id": corpus.transcript.stem, "transcript_path": str(corpus.transcript), "cwd": str(corpus.home)}
    for command in commands.values():
        command.stdin = json.dumps(hook | {"model": {"id": "claude-opus-4-8", "display_name": "Opus"}})
    yield ratio("`statusline`, over ccusage's with its one-second cache off", race(commands, rounds), 0.5)
    yield ratio("The same after one transcript grew", race(commands, rounds, grow), 0.5)
