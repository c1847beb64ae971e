"""Imported by a spare kernel: does the work that every page would otherwise do first. It reads no history."""

from datetime import date

import duckdb
import polars as pl

import workbench.memory.memories
import workbench.memory.space
import workbench.search.searcher
import workbench.sessions.sessions
import workbench.tables.database  # noqa: F401
from workbench.views import charts, markup
from workbench.views.rendering import templates
from workbench.views.theme import Look

for name in templates().list_templates():
    templates().get_template(name)

_frame: pl.DataFrame = duckdb.sql(
    "select date '2000-01-01' as period, 'a' as series, 1.0 as cost_usd, now() as at"
).pl()
charts.content(lambda: charts.spend_over_time(_frame, Look(span=(date(2000, 1, 1), date(2000, 1, 2)))))
markup.markdown("```python\npass\n```\n```sh\nls\n```\n```json\n1\n```")
