"""Where the dashboard is found."""

from contextlib import suppress

DEFAULT_PORT = 7341


def is_loopback(host: str) -> bool:
    import ipaddress

    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def public_url(configured: str | None) -> str:
    return (configured or f"http://127.0.0.1:{DEFAULT_PORT}").rstrip("/")
