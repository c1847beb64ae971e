"""A team's folder or bucket, as files with names such as `manifests/ORIGIN.json`."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workbench.caches import fingerprint
from workbench.config import Config, patterns_of
from workbench.errors import UsageError
from workbench.files import move_into_place, require_folder, unique_name, workbench_home
from workbench.scope import Scope
from workbench.team.layout import MARKER

_LEFT_BY_SYSTEMS = ("desktop.ini", "Thumbs.db", "lost+found", "System Volume Information", "$RECYCLE.BIN")


class Listed(NamedTuple):
    size: int
    stamp: str  # Changes when the file does.


class Target(ABC):
    address: str  # Without any password.

    @abstractmethod
    def files_under(self, folder: str) -> dict[str, Listed]: ...

    @abstractmethod
    def is_empty(self) -> bool:
        """Hidden files do not count."""

    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def download(self, name: str, path: Path) -> bool:
        """False if there is no such file."""

    @abstractmethod
    def upload(self, path: Path, name: str) -> None:
        """The file appears whole or not at all."""

    @abstractmethod
    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        """Write `new` only if the file still holds `old`."""

    @abstractmethod
    def delete(self, name: str) -> None: ...


def address_of(config: Config, given: str) -> str:
    """That of a name in config.toml, in one spelling. A relative folder there starts at that of config.toml."""
    if named := config.targets.get(given):
        return _spelled(named.url, workbench_home())
    return _spelled(given, Path.cwd())


def scope_of_team(config: Config, given: str) -> Scope:
    """Its archive is a mirror, which can be deleted and pulled again."""
    if scheme_of(address := address_of(config, given)) not in ("", "s3"):
        raise UsageError("--team reads a folder, or s3://bucket/path.")
    address = target_at(address).address
    folder = workbench_home() / "teams" / fingerprint(address)[:16]
    if not (folder.exists() or target_at(address).read(MARKER)):
        raise no_team_at(address)
    return Scope(str(folder), [], is_disposable=True, team=address)


def no_team_at(address: str) -> UsageError:
    return UsageError(f"Nothing has been pushed to {address}: it has no {MARKER}.")


def text_patterns(config: Config, address: str) -> list[str]:
    same = (one for name, one in config.targets.items() if address_of(config, name) == address)
    return [pattern for one in same for pattern in patterns_of(one.text)]


def scheme_of(address: str) -> str:
    """Empty for a folder."""
    return address.partition("://")[0] if "://" in address else ""


def target_at(address: str) -> Target:
    if not (scheme := scheme_of(address)):
        return Folder(Path(address))
    if scheme != "s3":
        raise UsageError(f'A team cannot be kept at "{scheme}://". Give a folder, or s3://bucket/path.')
    from workbench.team.buckets import TeamBucket

    return TeamBucket(address)


def _spelled(given: str, base: Path) -> str:
    if not (given := re.sub(r"^file://(/(?=[A-Za-z]:))?", "", given.strip())):
        raise UsageError("The folder or address is empty.")
    if partial := re.match(r"(?i)(s3|postgres(?:ql)?):(?!//[^/])", given):
        raise UsageError(f'That is no whole address. It starts with "{partial[1].lower()}://" and a name.')
    if re.match(r"(host|hostaddr|dbname|user|password|port|service|sslmode)\s*=", given):  # libpq's other form.
        raise UsageError("Write a database as postgresql://USER@HOST:5432/NAME.")
    if whole := re.fullmatch(r"([A-Za-z][\w+.-]+)://(.*)", given):
        return f"{whole[1].lower()}://{whole[2].rstrip('/')}"
    return os.path.realpath(base / os.path.expanduser(given))


class Folder(Target):
    """Others must read it, so what is written here takes the modes of the folder itself."""

    def __init__(self, path: Path) -> None:
        self.path, self.address = path, str(path)
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is not a folder.")

    def files_under(self, folder: str) -> dict[str, Listed]:
        found: dict[str, Listed] = {}
        with suppress(FileNotFoundError), os.scandir(self.path / folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_dir(follow_symlinks=False):
                        found |= self.files_under(f"{folder}/{entry.name}")
                    else:
                        stat = entry.stat()
                        found[f"{folder}/{entry.name}"] = Listed(stat.st_size, f"{stat.st_mtime_ns}:{stat.st_ino}")
        return found

    def is_empty(self) -> bool:
        return all(path.name in _LEFT_BY_SYSTEMS for path in self.path.glob("[!.]*"))

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.path / name).read_bytes()
        return None

    def download(self, name: str, path: Path) -> bool:
        with suppress(FileNotFoundError):
            try:
                os.link(self.path / name, path)  # Such a file never changes.
            except OSError:
                shutil.copyfile(self.path / name, path)
            return True
        return False

    def upload(self, path: Path, name: str) -> None:
        self._write(name, lambda draft: shutil.copyfile(path, draft))

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        """A shared folder may have no locks, so another writer can still come between the look and the rename."""
        return self._write(name, lambda draft: draft.write_bytes(new), lambda: self.read(name) == old)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def _write(self, name: str, fill: Callable[[Path], object], may_go: Callable[[], bool] = lambda: True) -> bool:
        path = self.path / name
        mode = self._make_folder(path.parent)
        draft = path.with_name(f".{unique_name()}.draft")
        try:
            draft.touch(mode & 0o666)
            fill(draft)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # Some shares have no modes.
                draft.chmod(mode & 0o666)
            if is_going := may_go():
                move_into_place(draft, path)
            return is_going
        finally:
            draft.unlink(missing_ok=True)

    def _make_folder(self, folder: Path) -> int:
        """Returns its mode. The target's own is private unless it was there before."""
        if not folder.is_dir():
            if folder == self.path:
                require_folder(folder.parent)
            mode = 0o700 if folder == self.path else self._make_folder(folder.parent)
            folder.mkdir(mode, exist_ok=True)
            with suppress(OSError):
                folder.chmod(mode)
        return folder.stat().st_mode & 0o7777
