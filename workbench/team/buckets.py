"""A team's bucket. Its endpoint and credentials are those of the AWS tools."""

import re
from contextlib import suppress
from pathlib import Path

from workbench.errors import UsageError
from workbench.extras import require_extra
from workbench.ledger.transfer.places import Bucket
from workbench.team.targets import Listed, Target


class TeamBucket(Bucket, Target):
    def __init__(self, address: str) -> None:
        if not re.fullmatch(r"s3://[\w.-]+(/[^?#*\[\]]*)?", address):
            raise UsageError("Write a bucket as s3://bucket/path. Its endpoint and keys go in AWS's own variables.")
        require_extra("team")
        super().__init__(address)

    def files_under(self, folder: str) -> dict[str, Listed]:
        with self._reaching():
            self._system.invalidate_cache()
            found = self._system.find(self._path(folder), detail=True)
        return {
            name.removeprefix(self._path("")): Listed(one["size"], one["ETag"])
            for name, one in found.items()
            if not name.endswith("/")
        }

    def is_empty(self) -> bool:
        return all(not name or name.startswith(".") for name in self.sizes())

    def read(self, name: str) -> bytes | None:
        with self._reaching(), suppress(FileNotFoundError):
            return bytes(self._system.cat_file(self._path(name)))
        return None

    def download(self, name: str, path: Path) -> bool:
        with self._reaching(), suppress(FileNotFoundError):
            self._system.get_file(self._path(name), str(path))
            return True
        return False

    def upload(self, path: Path, name: str) -> None:
        with self._reaching():
            self._system.put_file(str(path), self._path(name))
