"""Find the agents' files, each once, however many links lead to it."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from workbench.errors import UsageError
from workbench.readers import READERS
from workbench.readers.contract import Root, Source

_LINES_TO_RECOGNISE = 50
_UNDECODED = re.compile("[\udc80-\udcff]")


def default_roots(home: Path, variable: Callable[[str], str | None] = os.environ.get) -> list[Root]:
    return [
        Root(agent, str(path)) for agent, reader in READERS.items() for path in reader.default_roots(home, variable)
    ]


def roots_within(folder: Path) -> list[Root]:
    """The agents' folders that exist in `folder`, taken as a home."""
    return [root for root in default_roots(folder, lambda _: None) if os.path.isdir(root.path)]


def roots_of_store(path: Path) -> list[Root]:
    """Recognise a home folder, an agent's folder, a folder of transcripts or one transcript."""
    if not path.exists():
        raise UsageError(f"There is no file or folder {path}.")
    if roots := roots_within(path):
        return roots
    agents = {_agent_of(source.path) for source in Discovery().walk(str(path), Root("", ""))}
    if roots := [Root(agent, os.path.realpath(path), is_loose=True) for agent in READERS if agent in agents]:
        return roots
    raise UsageError(f"{path} holds no transcript of a known agent ({', '.join(READERS)}).")


def _agent_of(path: str) -> str | None:
    from workbench.readers.jsonl import open_bytes

    if not path.endswith((".jsonl", ".jsonl.zst")):
        return None
    with open_bytes(path) as file:
        for _, line in zip(range(_LINES_TO_RECOGNISE), file, strict=False):
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                continue
            for agent, reader in READERS.items():
                if isinstance(record, dict) and reader.recognises(record):
                    return agent
    return None


def _is_agent_folder(root: Root) -> bool:
    return any(os.path.isdir(os.path.join(root.path, name)) for name in READERS[root.agent].FOLDERS)


class Discovery:
    """One walk over the agents' folders. Earlier roots win a file that several lead to."""

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        self._seen: set[tuple[str, object]] = set()

    def find(self, roots: Iterable[Root]) -> list[Source]:
        sources: list[Source] = []
        for root in roots:
            sources += READERS[root.agent].find(root, self.walk)
            if root.account != "default" and not _is_agent_folder(root):
                self.failures[root.path] = f'the account "{root.account}" names this, but it is no {root.agent} folder'
        return sources

    def walk(self, top: str, root: Root) -> Iterator[Source]:
        """Every regular file at or under `top`, keyed by its real path."""
        top = os.path.realpath(top)
        if os.path.isfile(top):
            yield from filter(None, [self._source(top, top, os.stat(top), root)])
            return
        folders = [top]
        while folders:
            for entry in self._entries(folders.pop(), root):
                try:
                    path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                    if entry.is_dir():
                        folders.append(path)
                    elif entry.is_file() and (source := self._source(entry.path, path, entry.stat(), root)):
                        yield source
                except PermissionError as error:
                    self.failures[entry.path] = str(error.strerror)
                except OSError:  # A link that loops, or a file that was just deleted.
                    continue

    def _entries(self, folder: str, root: Root) -> list[os.DirEntry[str]]:
        if (root.agent, folder) in self._seen:
            return []
        self._seen.add((root.agent, folder))
        try:
            return list(os.scandir(folder))
        except FileNotFoundError:
            return []
        except OSError as error:
            self.failures[folder] = str(error.strerror)
            return []

    def _source(self, path: str, real_path: str, stat: os.stat_result, root: Root) -> Source | None:
        # Only a file with several hard links can have another real path.
        identity = root.agent, (stat.st_dev, stat.st_ino) if stat.st_nlink > 1 else real_path
        if identity in self._seen:
            return None
        self._seen.add(identity)
        if not (path.isascii() and real_path.isascii()) and _UNDECODED.search(path + real_path):
            self.failures[ascii(path)] = "its name is not valid text; rename it to have it read"
            return None
        stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
        return Source(real_path, path, stat.st_size, stat.st_mtime_ns, stamp, root)
