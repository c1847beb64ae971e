"""Ask other workspaces' ledgers. Each is read only when that is authorized, within its scopes, and answers apart."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.ledger.appending import parse_scope
from workbench.ledger.canonical import Record, digest, read_record, safe, timestamp, write_record
from workbench.ledger.knowledge.knowledge import Knowledge
from workbench.ledger.ledger import Ledger, Scopes
from workbench.ledger.problems import DeclinedError

_SCHEMA = "total-recall-federation-registry-v1"


class Federation:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._file = ledger, ledger.store.folder / "federation/targets.json"

    def targets(self) -> dict[str, Record]:
        return dict(self._registry()["targets"])

    def register(
        self, name: str, path: str | Path, *, scopes: Scopes = None, role: str = "agent", description: str = ""
    ) -> Record:
        """Only its events of these scopes will be read: the `public` ones, unless told otherwise."""
        name, allowed = safe(name), sorted(set(map(parse_scope, scopes or ["public"])))
        if not (other := self._ledger.beside(path).store).exists():
            raise UsageError(f"There is no ledger in {other.folder}.")
        if other.folder == self._ledger.store.folder:
            raise UsageError("That is this ledger itself.")
        role, description = (text.encode(errors="replace").decode() for text in (role, description))
        target = {
            "name": name, "path": str(other.folder), "role": role, "scopes": allowed, "description": description,
            "registered_at": timestamp(), "home_hash": _hash_of(other.folder),
        }  # fmt: skip
        with self._ledger.store.locked():
            registry = self._registry()
            for known, one in registry["targets"].items():
                if (known == name) != (one["path"] == target["path"]):
                    raise UsageError(f'"{known}" is registered already, for {one["path"]}. Remove it first.')
            write_record(self._file, registry | {"targets": registry["targets"] | {name: target}})
        return target

    def remove(self, name: str) -> None:
        name = self._known(name)
        with self._ledger.store.locked():
            registry = self._registry()
            registry["targets"].pop(name, None)
            write_record(self._file, registry)

    def query(
        self, question: str, targets: Sequence[str] = (), *, authorize: bool = False, scopes: Scopes = None,
        mode: str = "normal", limit: int = 8, at: datetime | None = None,
    ) -> Record:  # fmt: skip
        """One answer for each of `targets`, or for all. `scopes` can only narrow those that are registered."""
        registered, asked = self.targets(), set(map(parse_scope, scopes or []))
        if not (names := list(dict.fromkeys(map(self._known, targets))) or list(registered)):
            raise UsageError("No workspace is registered. `workbench ledger federation register` adds one.")
        if not authorize:
            said = f"This would read other workspaces' memory: {', '.join(names)}. Add --authorize to allow that."
            raise DeclinedError("AUTHORIZATION_REQUIRED", said)
        workspaces: list[Record] = []
        for name in names:
            allowed = [one for one in registered[name].get("scopes") or ["public"] if not asked or one in asked]
            about = {"name": name, "home": registered[name]["path"], "scopes": allowed}
            try:
                knowledge = self._knowledge(registered[name], allowed, at)
            except (WorkbenchError, OSError) as error:
                workspaces.append(about | {"ok": False, "status": "FAIL_CLOSED", "error": str(error), "rows": []})
            else:
                workspaces.append(about | {"ok": True} | knowledge.query(question, mode=mode, limit=limit))
        rows = [{"workspace": one["name"]} | row for one in workspaces for row in one["rows"]]
        is_ok = all(one["ok"] for one in workspaces)
        status = "PASS" if is_ok else "DEGRADED"
        return {"ok": is_ok, "status": status, "merged": False, "workspaces": workspaces, "rows": rows}

    def _knowledge(self, target: Record, scopes: list[str], at: datetime | None) -> Knowledge:
        other = self._ledger.beside(target["path"])
        if _hash_of(other.store.folder) != target.get("home_hash") or other.store.folder == self._ledger.store.folder:
            raise WorkbenchError(f"{target['path']} no longer leads to the ledger that was registered.")
        return other.knowledge(at, scopes=scopes) if scopes else Knowledge([], at)

    def _known(self, name: str) -> str:
        if safe(name) not in (names := self.targets()):
            raise UsageError(f'No workspace "{name}" is registered. {suggestion(name, names, "Registered")}')
        return safe(name)

    def _registry(self) -> Record:
        if not self._file.exists():
            return {"schema": _SCHEMA, "created_at": timestamp(), "targets": {}}
        try:
            registry = read_record(self._file)
            for one in registry["targets"].values():
                if not (isinstance(one["path"], str) and isinstance(one.get("scopes") or [], list)):
                    raise TypeError
        except (ValueError, KeyError, TypeError, AttributeError):
            raise WorkbenchError(f"{self._file} is damaged. Delete it, and register the workspaces anew.") from None
        return registry


def _hash_of(folder: Path) -> str:
    return digest({"home": str(folder)})
