"""The genai-prices catalogue: the copy that the library bundles, or a newer one that the user has fetched."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from genai_prices import data_snapshot
from genai_prices.types import ModelInfo, _providers_from_raw
from genai_prices.units import UnitRegistry
from genai_prices.update_prices import DEFAULT_UPDATE_URL

from workbench.errors import WorkbenchError
from workbench.files import replacing

_DECORATION = re.compile(r"\s*(\[\w+\]|\(\w+\)|-1m-internal)$")
_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")
_EFFORT = re.compile(r"-(thinking|think|high|xhigh|extra|x|medium|low|minimal|max|latest)$")
_VERSION_FIRST = re.compile(r"^claude-([\d.]+)-(opus|sonnet|haiku|fable)")
_BEDROCK = re.compile(r"(\w+\.)?anthropic\.")


class Listing(NamedTuple):
    model: ModelInfo
    source: str


class Catalogue:
    def __init__(self, download: Path) -> None:
        self._snapshots = {f"genai-prices {version('genai-prices')}": data_snapshot.get_snapshot()}
        if download.exists():
            fetched = _parse(download.read_bytes(), f"{download} (delete it, or update again)")
            day = datetime.fromtimestamp(download.stat().st_mtime, UTC).date()
            self._snapshots = {f"genai-prices, fetched {day}": fetched} | self._snapshots

    def find(self, model: str) -> Listing | None:
        """A model that a newer catalogue has dropped keeps its bundled price."""
        for name in spellings(model):
            provider = "aws" if _BEDROCK.match(name) else None
            for source, snapshot in self._snapshots.items():
                with suppress(LookupError):
                    listed = snapshot.find_provider_model(name, None, provider, None)[1]
                    # The catalogue matches some ids by their start, and would take version 4.10 for 4.1.
                    if not re.match(re.escape(listed.id.replace(".", "-")) + r"\d", name.replace(".", "-")):
                        return Listing(listed, source)
        return None


def spellings(model: str) -> Iterator[str]:
    """The names that a logged model id may be listed under, nearest first. Never a part of its name alone."""
    name = model.strip().lower()
    names = [name, name := name.rpartition("/")[2], name := _DECORATION.sub("", name), name := _DATE.sub("", name)]
    while _EFFORT.search(name):
        names.append(name := _EFFORT.sub("", name))
    for name in names:
        dotted = re.sub(r"(?<=\d)-(?=\d\b)", ".", name)
        yield from (name, dotted, _VERSION_FIRST.sub(r"claude-\2-\1", dotted))


def update(download: Path, url: str | None = None) -> int:
    """Fetch the newest catalogue and return its number of models. Workbench uses the network for nothing else."""
    import httpx2

    url = url or DEFAULT_UPDATE_URL
    try:
        content = httpx2.get(url, timeout=30, follow_redirects=True).raise_for_status().content
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = str(error).partition("\n")[0]
        raise WorkbenchError(f"Cannot fetch prices from {url}: {cause}. The prices in use are unchanged.") from None
    snapshot = _parse(content, url)
    with replacing(download) as draft:
        draft.write_bytes(content)
    return sum(len(provider.models) for provider in snapshot.providers)


def _parse(content: bytes, origin: str) -> data_snapshot.DataSnapshot:
    # The library can fetch a catalogue but not load a saved one, so this leans on the version that we pin.
    try:
        payload = json.loads(content)
        if isinstance(payload, dict):
            providers = _providers_from_raw(payload["providers"], UnitRegistry(payload["units"]))
        else:
            providers = _providers_from_raw(payload)
    except (ValueError, KeyError, TypeError):
        providers = []
    if not providers:
        raise WorkbenchError(f"This is not a genai-prices catalogue: {origin}.")
    return data_snapshot.DataSnapshot(providers, from_auto_update=True)
