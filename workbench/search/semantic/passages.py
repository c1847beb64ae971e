"""Cut a text into passages that a small model can take whole."""

from collections.abc import Iterator

CHARACTERS, OVERLAP = 800, 120
MIN_CHARACTERS = 16  # Shorter ones, such as "go on", mean nothing alone.


def passages_of(text: str) -> Iterator[str]:
    """Each ends at the last paragraph, line, sentence or word that leaves it over half full."""
    text, start = text.strip(), 0
    while len(text) - start > CHARACTERS:
        stop = start + CHARACTERS
        breaks = (text.rfind(sign, start + CHARACTERS // 2, stop) for sign in ("\n\n", "\n", ". ", " "))
        end = next((place + 1 for place in breaks if place >= 0), stop)
        if passage := text[start:end].strip():
            yield passage
        start = text.find(" ", end - OVERLAP, end) + 1 or end - OVERLAP
    if len(text) >= MIN_CHARACTERS:
        yield text[start:].strip()
