"""The analyses in sentences, the same in a terminal and on a page."""

from decimal import Decimal
from typing import TYPE_CHECKING

from workbench.config import Currency
from workbench.formatting import compact, counted, date_span, money, short_date
from workbench.why.asking import Row
from workbench.why.change import Change
from workbench.why.factors import FACTORS

if TYPE_CHECKING:
    from workbench.why.change_points import Level
    from workbench.why.findings import Finding
    from workbench.why.trends import Trend
    from workbench.why.what_if import WhatIf

KINDS = {
    "prefix": "the fixed prefix of instructions and tools",
    "prompt": "prompts and injected text",
    "reply": "carrying earlier replies",
    "tool": "tool results",
    "output": "writing output",
    "unattributed": "what cannot be attributed",
}
_NEARBY_SHOWN = 4


def signed(usd: Decimal, currency: Currency) -> str:
    return f"{'+' if usd > 0 else '-' if usd < 0 else ''}{money(abs(usd), currency)}"


def summary(whole: Row, change: Change, kinds: list[Row], findings: list["Finding"], currency: Currency) -> list[str]:
    """A few paragraphs that could be forwarded. `whole` is the selected period, of which `change` may cover only the
    end."""
    first, *rest = of_change(change, currency)
    said = [*of_kinds(kinds), *(of_finding(one, currency) for one in findings[:1])]
    if whole["since"] >= change.after["since"]:
        return list(filter(None, [first, " ".join(rest), *said]))
    total = f"{date_span(whole['since'], whole['until'])} cost {money(whole['cost_usd'], currency)}."
    return [total, *said, " ".join(["The last 30 days of use:", first, *rest])]


def of_change(change: Change, currency: Currency) -> list[str]:
    before, after, difference = change.before, change.after, change.change_usd
    then, now = (date_span(one["since"], one["until"]) for one in (before, after))
    opening = f"{now} cost {money(after['cost_usd'], currency)}"
    if not before["cost_usd"]:
        said = [f"{opening}. There is no priced usage in {then} to compare it with."]
    elif not difference:
        said = [f"{opening}, the same as {then}."]
    else:
        size = f"{money(abs(difference), currency)} ({abs(difference) / before['cost_usd']:,.0%})"
        said = [f"{opening}, which is {size} {'more' if difference > 0 else 'less'} than {then}."]
    if unpriced := before["unpriced_requests"] + after["unpriced_requests"]:
        counts = (
            f"{before['unpriced_requests']:,} in the earlier period and {after['unpriced_requests']:,} in the later"
        )
        said[0] += f" That leaves out {counted(unpriced, 'request')} without a price: {counts}."
    days = [(one["until"] - one["since"]).days + 1 for one in (before, after)]
    if before["cost_usd"] and days[0] != days[1]:
        daily = [money(one["cost_usd"] / count, currency) for one, count in zip((before, after), days, strict=True)]
        said[0] += f" It has {counted(days[1], 'day')} against {days[0]:,}, at {daily[1]} a day against {daily[0]}."
    if max(before["since"], after["since"]) <= min(before["until"], after["until"]):
        said[0] += " The two periods overlap."
    if before["cost_usd"] and any(change.factors.values()):
        largest, second, *_ = sorted(change.factors.items(), key=lambda one: -abs(one[1]))
        more = f", then {FACTORS[second[0]]} ({signed(second[1], currency)})" * (abs(second[1]) > abs(largest[1]) / 10)
        said.append(f"The largest factor is {FACTORS[largest[0]]} ({signed(largest[1], currency)}){more}.")
        if len(change.projects) > 1 and (project := change.projects[0])["project"]:
            said.append(
                f"The project that moved most is {project['project']} ({signed(project['change_usd'], currency)})."
            )
    return said


def of_kinds(rows: list[Row]) -> list[str]:
    if not (total := sum(row["cost_usd"] for row in rows)):
        return []
    shares = [
        f"{row['cost_usd'] / total:.0%} on {KINDS[row['name']]}" for row in rows[:3] if row["cost_usd"] >= total / 100
    ]
    listed = ", and ".join(filter(None, [", ".join(shares[:-1]), shares[-1]]))
    return [f"Of the money, {listed.replace('% on', '% went on', 1)}."]


def of_saving(finding: "Finding", currency: Currency) -> str:
    """What one session did says little about a month."""
    has_rate = finding.monthly_usd != finding.saving_usd and not finding.mostly_in
    monthly = f", or about {money(finding.monthly_usd, currency)} a month" * has_rate
    return f"up to {money(finding.saving_usd, currency)} in this period{monthly}"


def of_finding(finding: "Finding", currency: Currency) -> str:
    opening = f"The largest saving is in {finding.title[0].lower()}{finding.title[1:]}: {of_saving(finding, currency)}."
    return " ".join(filter(None, [opening, finding.mostly_in, finding.change]))


def of_what_if(answer: "WhatIf", currency: Currency) -> str:
    if not answer.rows:
        return f"{answer.question}: no selected request would be affected."
    figures = f"{money(answer.other_usd, currency)} in place of {money(answer.cost_usd, currency)}"
    return f"{answer.question}: {figures} ({signed(answer.other_usd - answer.cost_usd, currency)})."


def of_trend(trend: "Trend", currency: Currency) -> str:
    from workbench.why.change_points import MIN_DAYS, MIN_SESSIONS
    from workbench.why.trends import MEASURES

    def number(value: float) -> str:
        if trend.measure.endswith("_usd"):
            return money(value, currency)
        return f"{value:.1%}" if trend.measure.endswith("share") else compact(value)

    def level(one: "Level") -> str:
        return f"{number(one.value)} ({number(one.low)} to {number(one.high)}, {counted(one.sessions, 'session')})"

    label = MEASURES[trend.measure][0]
    if not trend.before:
        return f"{label}: not enough data. It takes {MIN_SESSIONS} sessions on {MIN_DAYS} days."
    if not (trend.day and trend.after):
        return f"{label}: no change found. It stands at {level(trend.before)}."
    words = {"version": "first use of", "model": "first use of", "instructions": "a change to"}
    nearby = [f"{words[one['kind']]} {one['name']} on {short_date(one['day'])}" for one in trend.nearby]
    listed = "; ".join(nearby[:_NEARBY_SHOWN]) + f"; and {len(nearby) - _NEARBY_SHOWN} more" * (
        len(nearby) > _NEARBY_SHOWN
    )
    beside = (
        f"At about that time, which shows no cause: {listed}."
        if nearby
        else "No new version, model or instruction is near it."
    )
    levels = f"from {level(trend.before)} to {level(trend.after)}"
    if (trend.after.value > trend.before.value) != (trend.status == "rose"):
        levels = f"in most sessions, though a few large ones took the mean {levels}"
    return f"{label} {trend.status} about {short_date(trend.day)}, {levels}. {beside}"
