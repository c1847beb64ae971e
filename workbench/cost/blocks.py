"""Five-hour windows of use, as Claude's subscriptions count them, in ccusage's shape."""

from datetime import UTC, datetime, timedelta
from typing import Any

from workbench.cost.ccusage import Usage, instant, total_of

Block = dict[str, Any]

_COUNTS = {
    "inputTokens": "inputTokens",
    "outputTokens": "outputTokens",
    "cacheCreationInputTokens": "cacheCreationTokens",
    "cacheReadInputTokens": "cacheReadTokens",
}


def blocks_of(usage: list[Usage], now: datetime, hours: float = 5) -> list[Block]:
    """A block starts at the hour of its first request. A pause as long as a block is listed as a gap."""
    length, blocks, start, held = timedelta(hours=hours), [], now, list[Usage]()
    for one in sorted((one for one in usage if one.first_at), key=lambda one: one.first_at):
        if held and one.first_at - start > length - timedelta(microseconds=1):
            blocks.append(_block(start, start + length, held, now))
            if one.first_at - (last := max(each.last_at for each in held)) > length:
                blocks.append(_block(last + length, one.first_at, [], now))
            held = []
        start = start if held else one.first_at.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
        held.append(one)
    return blocks + ([_block(start, start + length, held, now)] if held else [])


def with_limit(blocks: list[Block], limit: int | None) -> list[Block]:
    """With no limit, the largest finished block is taken for it."""
    limit = limit or max((block["totalTokens"] for block in blocks if not block["isActive"]), default=0)
    for block in blocks:
        if limit and block["projection"]:
            share = (projected := block["projection"]["totalTokens"]) / limit
            status = "exceeds" if share > 1 else "warning" if share > 0.8 else "ok"
            block["tokenLimitStatus"] = {
                "limit": limit,
                "projectedUsage": projected,
                "percentUsed": share * 100,
                "status": status,
            }
    return blocks


def _block(start: datetime, end: datetime, usage: list[Usage], now: datetime) -> Block:
    total, last = total_of(usage), max((one.last_at for one in usage), default=None)
    block = {
        "id": "gap-" * (not usage) + instant(start), "startTime": instant(start), "endTime": instant(end),
        "actualEndTime": last and instant(last), "isActive": bool(usage) and start <= now < end, "isGap": not usage,
        "entries": sum(one.requests for one in usage),
        "tokenCounts": {name: total[own] for name, own in _COUNTS.items()},
        "totalTokens": total["totalTokens"], "costUSD": total["totalCost"],
        "models": list(dict.fromkeys(one.model for one in usage)), "burnRate": None, "projection": None,
    }  # fmt: skip
    if block["isActive"] and last and (minutes := (last - usage[0].first_at) / timedelta(minutes=1)):
        left, tokens, cost = (end - now) // timedelta(minutes=1), total["totalTokens"], total["totalCost"]
        block["burnRate"] = {
            "tokensPerMinute": tokens / minutes,
            "tokensPerMinuteForIndicator": (total["inputTokens"] + total["outputTokens"]) / minutes,
            "costPerHour": cost / minutes * 60,
        }
        growth = 1 + left / minutes
        block["projection"] = {
            "totalTokens": round(tokens * growth),
            "totalCost": round(cost * growth, 2),
            "remainingMinutes": left,
        }
    return block
