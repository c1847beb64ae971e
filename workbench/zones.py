"""Time zones, as people type them."""

from zoneinfo import ZoneInfo, available_timezones

from workbench.errors import UsageError, suggestion


def parse_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
    typed = name.strip().lower().replace(" ", "_")
    if typed in zones:
        return zones[typed]
    in_city = [zone for key, zone in sorted(zones.items()) if key.endswith(f"/{typed}")]
    hint = f'Did you mean "{in_city[0]}"?' if in_city else suggestion(typed, zones.values())
    raise UsageError(
        f'There is no time zone "{name}". {hint if hint.endswith("?") else "Use a name such as Europe/Berlin or UTC."}'
    )
