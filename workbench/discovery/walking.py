"""Find the agents' files, each once, however many links lead to it."""

import os
from collections.abc import Callable, Iterable, Iterator

from workbench.discovery.recognition import reader_of
from workbench.discovery.registry import BROKEN_PLUGINS, READERS
from workbench.readers.contract import Root, Source
from workbench.regexes import regex

_UNDECODED = regex("[\udc80-\udcff]")
# On Windows, a listing has no inodes, and the size that a file had before its writer opened it.
_stat: Callable[[os.DirEntry[str]], os.stat_result] = os.stat if os.name == "nt" else os.DirEntry.stat


class Discovery:
    """One walk over the agents' folders. Earlier roots win a file that several lead to, and the newest copy a key."""

    def __init__(self) -> None:
        self.failures = dict(BROKEN_PLUGINS)
        self._seen: set[tuple[str, object]] = set()

    def find(self, roots: Iterable[Root]) -> list[Source]:
        sources: list[Source] = []
        for root in roots:
            reader = READERS.get(root.reader)
            if reader and os.path.exists(root.path):
                try:
                    found = list(reader.find(root, self.walk))
                except Exception as error:  # One bad source never stops the rest.
                    self.failures[root.path], found = f"cannot be searched for {reader.name}: {error}", []
                # A folder that the user named may hold other agents' files too.
                is_mixed = root.is_loose and os.path.isdir(root.path)
                sources += [one for one in found if reader_of(one.path) in (None, reader)] if is_mixed else found
            if reader and root.account != "default" and not (reader.matches(root.path) or os.path.isfile(root.path)):
                self.failures[root.path] = f'the account "{root.account}" names this, but it is no {root.reader} folder'
        newest: dict[tuple[str, str], Source] = {}
        for source in sources:
            if source.modified_ns > newest.setdefault((source.root.reader, source.key), source).modified_ns:
                newest[source.root.reader, source.key] = source
        return list(newest.values())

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
                    elif entry.is_file() and (source := self._source(entry.path, path, _stat(entry), root)):
                        yield source
                except PermissionError as error:
                    self.failures[entry.path] = str(error.strerror)
                except OSError:  # A link that loops, or a file that was just deleted.
                    continue

    def _entries(self, folder: str, root: Root) -> list[os.DirEntry[str]]:
        if (root.reader, folder) in self._seen:
            return []
        self._seen.add((root.reader, folder))
        try:
            return list(os.scandir(folder))
        except FileNotFoundError:
            return []
        except OSError as error:
            self.failures[folder] = str(error.strerror)
            return []

    def _source(self, path: str, real_path: str, stat: os.stat_result, root: Root) -> Source | None:
        # Only a file with several hard links can have another real path.
        identity = root.reader, (stat.st_dev, stat.st_ino) if stat.st_nlink > 1 else real_path
        if identity in self._seen:
            return None
        self._seen.add(identity)
        if not (path.isascii() and real_path.isascii()) and _UNDECODED.search(path + real_path):
            self.failures[ascii(path)] = "its name is not valid text; rename it to have it read"
            return None
        stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
        return Source(real_path, path, stat.st_size, stat.st_mtime_ns, stamp, root)
