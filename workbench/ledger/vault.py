"""Write a vault without touching what a person has edited, and bring their edits back after a preview."""

import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.files import private_file, require_folder
from workbench.ledger.appending import Entry, parse_scope
from workbench.ledger.canonical import Record, new_id, read_record, records_in, timestamp, write_record
from workbench.ledger.vault_pages import SCHEMA, pages_of
from workbench.ledger.ways_in import text_of
from workbench.masking import masked

if TYPE_CHECKING:
    from workbench.ledger.ledger import Ledger

_MANIFEST = ".total-recall-vault.json"
_REVIEW = "total-recall-obsidian-import-review-v1"
_IMPORT = "obsidian_note_import"
_FRONT_MATTER = re.compile(r"(?s)---\n(.*?)\n---(?:\n|$)")


class Vault:
    def __init__(self, ledger: "Ledger") -> None:
        self._ledger, self._previews = ledger, ledger.store.folder / "reviews/obsidian"

    def export(self, folder: Path, *, scopes: list[str] | None = None, limit: int = 500) -> Record:
        """Again into the same folder, it replaces only the pages that are as it wrote them."""
        folder, knowledge = folder.expanduser().resolve(), self._ledger.knowledge(scopes=scopes)
        if folder.is_relative_to(self._ledger.store.folder):
            raise UsageError("A vault cannot lie inside its ledger's folder.")
        require_folder(folder.parent)
        hashes = _manifest(folder).get("file_hashes")
        if not isinstance(hashes, dict) and folder.exists() and any(folder.glob("[!.]*")):
            raise UsageError(f"{folder} holds files that Workbench did not export. Choose an empty folder.")
        pages = {name: text.encode() for name, text in pages_of(knowledge, limit).items()}
        written = {name: sha256(content).hexdigest() for name, content in pages.items()}
        held = {name: sha256(path.read_bytes()).hexdigest() for name, path in _notes_in(folder).items()}
        edited = {name for name, found in held.items() if found not in ((hashes or {}).get(name), written.get(name))}
        manifest = {"schema": SCHEMA, "exported_at": timestamp(), "total_recall_home": str(self._ledger.store.folder)}
        if not hashes:
            write_record(folder / _MANIFEST, manifest | {"file_hashes": {}})
        for name in held.keys() - edited - pages.keys():
            (folder / name).unlink()
        for name in pages.keys() - edited:
            private_file(folder / name).write_bytes(pages[name])
        write_record(folder / _MANIFEST, manifest | {"files": sorted(pages), "file_hashes": written})
        return {"vault": str(folder), "pages": len(pages.keys() - edited), "kept": sorted(edited)}

    def preview(self, folder: Path, notes: list[str] | None = None, *, scope: str = "private") -> Record:
        """Save what `promote` would add: the named notes, or else those that are new or edited."""
        if not (folder := folder.expanduser().resolve()).is_dir():
            raise UsageError(f"There is no folder {folder}.")
        found, manifest, done = _notes_in(folder), _manifest(folder), self._promoted()
        names = [_named(note, folder, found) for note in notes or []]
        proposals: list[Record] = []
        for name in dict.fromkeys(names) or (name for name in found if _is_edited(folder, name, manifest)):
            digest = sha256(content := found[name].read_bytes()).hexdigest()
            proposal_id = f"obsimp_{sha256(f'{name}:{digest}'.encode(errors='replace')).hexdigest()[:12]}"
            try:
                front, text = _split(text_of(content, found[name]))
            except UsageError as error:
                self._ledger.warn(f"Passed over: {error}")
                continue
            if text and proposal_id not in done:
                metadata = {"schema": _REVIEW, "vault": str(folder), "note": name, "frontmatter": front}
                proposals.append({"proposal_id": proposal_id, "note": name, "sha256": digest, "text": text})
                proposals[-1] |= {"metadata": Entry(text, metadata=metadata).metadata}
        preview: Record = {"schema": _REVIEW, "preview_id": None, "created_at": timestamp(), "vault": str(folder)}
        preview |= {"session_id": "obsidian-import", "scope": parse_scope(scope), "proposals": proposals}
        if proposals:
            preview["preview_id"] = new_id("obsidian_preview")
            write_record(self._previews / f"{preview['preview_id']}.json", preview)
        return dict(masked(preview))

    def previews(self) -> dict[str, Record]:
        return {path.stem: record for path, record in records_in(self._previews).items()}

    def promote(self, preview_id: str) -> list[str]:
        """Add the notes as they were previewed, each once. Returns the new events' ids."""
        with self._ledger.store.locked():
            done = self._promoted()
            if not (preview := self.previews().get(preview_id)):
                raise UsageError(
                    f'There is no preview "{preview_id}". {suggestion(preview_id, self.previews(), "Saved")}'
                )
            try:
                entries = [_entry(preview, one) for one in preview["proposals"] if one["proposal_id"] not in done]
            except (KeyError, TypeError, AttributeError):
                raise WorkbenchError(f"The preview {preview_id} is damaged. Make a new one.") from None
            if ids := self._ledger.append(entries).event_ids:
                promoted = {"promoted_at": timestamp(), "promoted_event_ids": ids}
                write_record(self._previews / f"{preview_id}.json", preview | promoted)
        return ids

    def _promoted(self) -> list[object]:
        return [event.metadata.get("proposal_id") for event in self._ledger.events(kind=_IMPORT)]


def _entry(preview: Record, proposal: Record) -> Entry:
    note, metadata = proposal["note"], proposal["metadata"] | {"proposal_id": proposal["proposal_id"]}
    metadata |= {"owner_authorized": True, "imported_at": timestamp()}
    text = f"Obsidian note import: {note}\n\n{proposal['text']}"
    return Entry(text, _IMPORT, str(preview["session_id"]), preview["scope"], f"obsidian:{note}", metadata)


def _manifest(folder: Path) -> Record:
    with suppress(ValueError, NotADirectoryError):
        return read_record(folder / _MANIFEST)
    return {}


def _notes_in(folder: Path) -> dict[str, Path]:
    named = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*.[mM][dD]")) if path.is_file()}
    return {name: path for name, path in named.items() if "/." not in f"/{name}"}


def _named(typed: str, folder: Path, found: dict[str, Path]) -> str:
    for name, path in found.items():
        if path in (folder / typed, folder / f"{typed}.md", Path(typed).resolve()):
            return name
    raise UsageError(f'The vault has no note "{typed}". {suggestion(typed, found, "It has")}')


def _is_edited(folder: Path, name: str, manifest: Record) -> bool:
    """Total Recall's manifest has no hashes, so there the time of the last change must do."""
    if isinstance(hashes := manifest.get("file_hashes"), dict):
        return bool(hashes.get(name) != sha256((folder / name).read_bytes()).hexdigest())
    is_exported = manifest and name in [*(manifest.get("files") or []), "README.md"]
    return not is_exported or (folder / name).stat().st_mtime > (folder / _MANIFEST).stat().st_mtime + 2


def _split(note: str) -> tuple[Record, str]:
    """Its front matter, and the rest."""
    import yaml

    if match := _FRONT_MATTER.match(note):
        with suppress(yaml.YAMLError, RecursionError):
            is_plain = not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(match[1]))
            if is_plain and isinstance(front := yaml.load(match[1], yaml.BaseLoader), dict):
                return front, note[match.end() :].strip()
    return {}, note
