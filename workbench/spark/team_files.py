"""The files at a team's target that Spark can read by itself, in place of being sent their rows."""

import re
from functools import cached_property

from workbench.archive.catalog import Catalog, Segment
from workbench.team import snapshots
from workbench.team.targets import target_at


class TeamFiles:
    def __init__(self, catalog: Catalog, segments: list[Segment], address: str) -> None:
        self._snapshot, self._target = snapshots.load(catalog, segments), target_at(address)

    def of(self, table: str) -> dict[str, list[str]]:
        """By origin. One that has copies of another's sessions is left out, and so is one that has pushed since."""
        found = {
            origin: [self._addresses.get((origin, table, digest), "") for digest in member.files[table]]
            for origin, member in self._snapshot.items()
            if table in member.files and not member.has_copies
        }
        return {origin: files for origin, files in found.items() if all(files)}

    @cached_property
    def _addresses(self) -> dict[tuple[str, ...], str]:
        """A file is named by its hash, so it has the rows of the mirror's copy."""
        root = re.sub("^s3:", "s3a:", self._target.address)
        names = (
            re.fullmatch(r"data/(\w+)/(\w+)/[^/]+/(\w+)\.parquet", one) for one in self._target.files_under("data")
        )
        return {name.groups(): f"{root}/{name[0]}" for name in names if name}
