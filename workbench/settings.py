"""Change single values in `config.toml`, and keep all else as it was typed."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from workbench.config import load_config, parse_config, plain_key
from workbench.files import replacing


def change_settings(home: Path, changes: Mapping[str, str]) -> None:
    """A key is such as `currency.code`, and an empty text removes it. Nothing is saved unless the whole is valid."""
    load_config(home)
    path = (home / "config.toml").resolve()
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")
    for key, text in changes.items():
        *sections, name = key.split(".")
        table: Any = document
        for section in sections:
            if (section := _as_typed(table, section)) not in table and text.strip():
                table[section] = tomlkit.table(is_super_table=section != sections[-1])
            table = table.get(section, {})
        if text.strip():
            table[_as_typed(table, name)] = _value_of(text.strip())
        else:
            table.pop(_as_typed(table, name), None)
    parse_config(text := tomlkit.dumps(document), "Nothing was saved")
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def _as_typed(table: Mapping[str, Any], key: str) -> str:
    return next((typed for typed in table if plain_key(typed) == key), key)


def _value_of(text: str) -> object:
    with suppress(ValueError):
        return int(text) if text.isdecimal() else float(text)
    return text
