"""Put the plugins into a Hermes home."""

import json
import os
import re
import sys
from pathlib import Path

from workbench import __version__
from workbench.errors import UsageError
from workbench.files import replacing, workbench_home
from workbench.hermes.memory import contract
from workbench.processes import python_command

_PLUGIN = Path(__file__).parent / "plugin"
_ABOUT = {"name": "workbench", "version": __version__, "description": "What your agents cost, did and remember."}
_TAB = {
    "label": "Workbench",
    "icon": "BarChart3",
    "tab": {"path": "/workbench"},
    "entry": "index.js",
    "api": "plugin_api.py",
}


def install(profile: str | None, url: str | None, project: str | None) -> list[Path]:
    """Returns the folders of the tab and of the memory provider. Hermes's own settings are not touched."""
    if url and not re.fullmatch(r"https?://[^/\s?#@]+/?", url):
        raise UsageError("Give the dashboard's address with no path and no token, such as http://127.0.0.1:7341.")
    home = Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser()
    if profile:
        home = (home.parent if home.parent.name == "profiles" else home / "profiles") / Path(profile).name
    if not home.is_dir():
        raise UsageError(f"Hermes has no folder {home}. Run Hermes once, or set HERMES_HOME.")
    command = [sys.executable, "-P", "-m", "workbench", *(["--path", os.path.abspath(project)] if project else [])]
    settings = {"url": url, "command": command, "home": str(workbench_home())}
    files = {
        f"dashboard/{name}": (_PLUGIN / name).read_text(encoding="utf-8") for name in ("index.js", "plugin_api.py")
    }
    files |= {"dashboard/manifest.json": json.dumps(_ABOUT | _TAB), "settings.json": json.dumps(settings)}
    files |= {
        "plugin.yaml": json.dumps(_ABOUT),
        "__init__.py": 'def register(context):\n    """It adds only a tab."""\n',
    }
    return [_write(home / "plugins/workbench", files), _write(home / "plugins" / contract.NAME, _provider_files())]


def _provider_files() -> dict[str, str]:
    """Hermes loads a memory provider in its own way, so that is a plugin apart."""
    about = _ABOUT | {"name": contract.NAME, "kind": "exclusive", "description": "Memory in a signed ledger."}
    settings = {
        "name": contract.NAME, "command": python_command("workbench.hermes.memory.hooks:main"),
        "home": str(workbench_home()), "prompt": contract.PROMPT, "warning": contract.WARNING, "tools": contract.TOOLS,
    }  # fmt: skip
    source = (_PLUGIN / "provider.py").read_text(encoding="utf-8")
    return {"settings.json": json.dumps(settings), "plugin.yaml": json.dumps(about), "__init__.py": source}


def _write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
    return folder
