"""A session that was never named takes its title from its first prompt."""

from workbench.readers.records import MessagePart, Rows, Title, TitleRank

_RANKS = {"prompt": TitleRank.PROMPT, "delegation": TitleRank.OTHER_INPUT, "command": TitleRank.OTHER_INPUT}
_KEPT_CHARACTERS = 2000  # Far more than a title shows, so that a secret in that part is whole when it is masked.


def offer_title(part: MessagePart, best_ranks: dict[str, int], rows: Rows) -> None:
    """Add the part's text as a title, if it is better than any that its session has had from this file."""
    rank = _RANKS.get(part.kind)
    if rank and part.text and rank < best_ranks.get(part.session_id, rank + 1):
        best_ranks[part.session_id] = rank
        rows.titles.append(Title(part.session_id, rank, part.line, part.text[:_KEPT_CHARACTERS], part.part_id))
