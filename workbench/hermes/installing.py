"""Put the plugin into a Hermes home."""

import json
import os
import re
import sys
from pathlib import Path

from workbench import __version__
from workbench.errors import UsageError
from workbench.files import replacing, workbench_home

_PLUGIN = Path(__file__).parent / "plugin"
_ABOUT = {"name": "workbench", "version": __version__, "description": "What your agents cost, did and remember."}
_TAB = {
    "label": "Workbench",
    "icon": "BarChart3",
    "tab": {"path": "/workbench"},
    "entry": "index.js",
    "api": "plugin_api.py",
}


def install(profile: str | None, url: str | None, project: str | None) -> Path:
    """Returns the plugin's folder. Hermes's own settings are not touched."""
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
    for name, text in files.items():
        with replacing(home / "plugins/workbench" / name) as draft:
            draft.write_text(text, encoding="utf-8")
    return home / "plugins/workbench"
