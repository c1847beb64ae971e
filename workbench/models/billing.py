"""Log each request of ours where a sync finds it, and price it by the same SQL as any agent's."""

from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.cost.prices import Price, Priceable, PriceBook
from workbench.files import private_file, unique_name
from workbench.readers import own
from workbench.sqltext import columns_of_struct, query_file, rows_as_sql, typed_columns

_USAGE = typed_columns(
    "model tier region requested_at:TIMESTAMPTZ band_tokens:BIGINT input_tokens:BIGINT output_tokens:BIGINT "
    "cache_read_tokens:BIGINT cache_write_tokens:BIGINT cache_write_1h_tokens:BIGINT web_searches:BIGINT"
)


class Usage(NamedTuple):
    """The four are disjoint."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Billing:
    def __init__(self, home: Path, prices: PriceBook) -> None:
        self._folder, self._prices = home / own.FOLDER, prices

    def log(self, session: str, model: str, region: str, usage: Usage, *, is_cut: bool = False) -> None:
        if any(usage):
            now = datetime.now(UTC)
            line = {"workbench_request": unique_name(), "session": session, "at": now, "model": model, "is_cut": is_cut}
            with private_file(self._folder / f"{now:%Y-%m}.jsonl").open("ab", buffering=0) as file:
                file.write(msgspec.json.encode(line | {"region": region} | usage._asdict()) + b"\n")

    def costs(
        self, requests: list[tuple[str, Usage]], region_for: Callable[[str], str] = lambda _: "global"
    ) -> list[Decimal | None]:
        """In dollars, as of now. None where a model has no price."""
        import duckdb

        fixed = {"tier": "standard", "requested_at": datetime.now(UTC), "cache_write_1h_tokens": 0, "web_searches": 0}
        rows = [
            {"number": at, "model": model, "region": region_for(model), "band_tokens": sum(usage) - usage.output_tokens}
            | usage._asdict()
            | fixed
            for at, (model, usage) in enumerate(requests)
        ]
        wanted = {Priceable(model, region=region_for(model)) for model, _ in requests}
        prices = rows_as_sql(columns_of_struct(Price), self._prices.prices(wanted))
        usages = rows_as_sql(_USAGE | {"number": "BIGINT"}, rows)
        priced = query_file("staging/priced").format(usage=f"({usages})", prices=f"({prices})")
        with duckdb.connect() as connection:
            found = connection.execute(f"select cost_microdollars from ({priced}) order by number").fetchall()
        return [None if cost is None else Decimal(cost).scaleb(-6) for (cost,) in found]
