"""The story that the fixtures tell in the tests, with figures that are easy to add up by hand."""

from datetime import UTC, datetime, timedelta

from agent_fixtures import all_fixtures
from agent_fixtures.story import Session, Turn

START = datetime(2026, 7, 1, 10, tzinfo=UTC)
FIXTURES = all_fixtures()


def story(name="s1", turns=3, start=START):
    """Turn n has 100n input, 10n output, 1,000n read and 40n written tokens. The second one's edit fails."""
    return Session(
        name,
        [
            Turn(
                f"{name}t{n}",
                start + timedelta(minutes=n),
                f"Prompt {n}: café 東京 <b> '\u2028",
                f"Thought {n}",
                f"Reply {n}",
                f"Result {n}",
                n == 2,
                100 * n,
                10 * n,
                1000 * n,
                40 * n,
            )
            for n in range(1, turns + 1)
        ],
    )


def write(reader, home, session=None):
    """Tell a story with the first fixture of a reader, and return its file."""
    return next(fixture for fixture in FIXTURES if fixture.reader == reader).write(home, session or story())
