"""One module per agent or store, which writes an invented story in its format.

Each lists its fixtures in `FIXTURES`. The shared reader tests and the readers' benchmark run on all of them.
"""

from importlib import import_module
from pkgutil import iter_modules

from agent_fixtures.story import Fixture


def all_fixtures() -> list[Fixture]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    return [fixture for module in modules for fixture in getattr(module, "FIXTURES", [])]
