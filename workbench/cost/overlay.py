"""Prices that genai-prices lacks, by its model ids. They are those that LiteLLM and ccusage list."""

from decimal import Decimal

from workbench.config import PriceRule

SOURCE = "Workbench overlay"

BANDS = [
    PriceRule(
        "claude-sonnet-4-0",
        above_context=200_000,
        input=Decimal("6"),
        output=Decimal("22.5"),
        cache_read=Decimal("0.6"),
        cache_write=Decimal("7.5"),
        cache_write_1h=Decimal("12"),
    )
]

# Times the standard rates, on the dates for which the catalogue has no fast or priority rates.
FAST_FACTORS = {
    "claude-opus-4-6": Decimal("6"),
    "claude-opus-4-7": Decimal("6"),
    "gpt-5.3-codex": Decimal("2"),
    "gpt-5.4": Decimal("2"),
    "gpt-5.5": Decimal("2.5"),
}

# US-only inference costs more from Claude 4.6 on. The older models have one price everywhere.
US_FACTOR = Decimal("1.1")
WITHOUT_US_FACTOR = r"claude-(v1|2|3.*|\w+-4-[0-5])"

WEB_SEARCH_USD = Decimal("0.01")
