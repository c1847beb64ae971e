"""The images that lie beside an export's conversations."""

import mimetypes
import re
from collections.abc import Callable, Mapping
from typing import IO

from workbench.readers.records import Image, MessagePart, Rows

MAX_IMAGE_BYTES = 64 * 2**20

_ID = re.compile(r"file[-_][A-Za-z0-9]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}


class Files:
    def __init__(self, openers: Mapping[str, Callable[[], IO[bytes]]]) -> None:
        """A file's name starts with the id by which a message points to it."""
        self._by_id = {match[0]: (name, opener) for name, opener in openers.items() if (match := _ID.match(name))}

    def attach(
        self, rows: Rows, part: MessagePart, file_id: str, name: str | None = None, content: bytes | None = None
    ) -> None:
        """Add an image to a message. One that the export lacks is listed without its content."""
        if content is None and file_id in self._by_id:
            stored_name, opener = self._by_id[file_id]
            with opener() as file:
                content, name = file.read(MAX_IMAGE_BYTES + 1), name or stored_name
        content = content if content and len(content) <= MAX_IMAGE_BYTES else None
        shown = next((kind for start, kind in _SIGNATURES.items() if content and content.startswith(start)), None)
        media_type = shown or mimetypes.guess_type(name or "")[0]
        rows.images.append(Image(f"{part.part_id}:{file_id}", part.part_id, part.session_id, name, media_type, content))
