"""Addresses within the dashboard."""

from urllib.parse import urlencode


def reader_link(session_id: str, message_id: str | None = None) -> str:
    return f"/sessions?{urlencode({'read': session_id} | ({'message': message_id} if message_id else {}))}"
