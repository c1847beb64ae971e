"""Find what may be deleted unattended, and what a person should look at."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise

from workbench.memory.hygiene import conflict, transience
from workbench.memory.plans import Action, Candidate, FactId, Match, Plan, public_id
from workbench.memory.statements import statement_of
from workbench.memory.stores import MemoryStore, digest_of
from workbench.memory.vectors import similar_pairs
from workbench.memory.wording import candidate_pairs, difference, likeness, template_of
from workbench.readers.shapes import moment, revision_at
from workbench.stores.facts import Fact

Mask = Callable[[list[str]], list[str]]

_MIN_SIMILARITY = 0.85
_MIN_LIKENESS = 0.5
_MIN_LIKENESS_ACROSS = 0.75
_MIN_FAMILY = 4
# A pair that may disagree matters more than one that only repeats.
_URGENCY = {"negation": 1, "number": 1, "order": 1, "sign": 1, "same": 0.9, "wording": 0.9, "name": 0.8, "detail": 0.8}
_FAMILY_URGENCY = 0.4


def make_plan(stores: Sequence[MemoryStore], mask: Mask) -> Plan:
    plan = Plan(datetime.now(UTC), sum(len(store.facts) for store in stores), [])
    surveys = [_Survey(store, mask([fact.content for fact in store.facts])) for store in stores]
    for survey in surveys:
        plan.actions += survey.deletes()
        matches = survey.matches()
        plan.review += matches
        plan.hygiene_candidates += [*survey.hygiene(matches), *survey.secrets_beside_facts(mask)]
    plan.across += _across(surveys)
    for matches in (plan.review, plan.across):
        matches.sort(key=lambda match: -_URGENCY.get(match.reason, _FAMILY_URGENCY) * match.similarity)
    plan.hygiene_candidates.sort(key=lambda candidate: candidate.kind != "secret")
    return plan


def further_matches(store: MemoryStore, shown: list[str], scores: dict[tuple[int, int], float]) -> list[Match]:
    """Of these pairs of places in a store, those that a plan neither settles nor lists."""
    survey = _Survey(store, shown)
    list(survey.deletes())
    listed, staying = survey.near_pairs(), set(survey.staying())
    return [
        survey.match((a, b), score)
        for (a, b), score in scores.items()
        if (a, b) not in listed and {a, b} <= staying and store.facts[a].scope == store.facts[b].scope
    ]


class _Survey:
    """One store. Its facts are known by their places in it."""

    def __init__(self, store: MemoryStore, shown: list[str]) -> None:
        self.store, self.facts, self.shown = store, store.facts, shown
        self.statements = [statement_of(fact.content) for fact in store.facts]
        self.ids = [public_id(fact.fact_id) for fact in store.facts]
        self._going: set[int] = set()

    def staying(self) -> Iterator[int]:
        return (index for index in range(len(self.facts)) if index not in self._going)

    def deletes(self) -> Iterator[Action]:
        """Each points at a fact that stays, so no delete relies on another."""
        groups: defaultdict[object, list[int]] = defaultdict(list)
        for index, (fact, statement) in enumerate(zip(self.facts, self.statements, strict=True)):
            if statement:
                groups[fact.scope, fact.context, fact.category, statement].append(index)
        for members in groups.values():
            if len(members) < 2:
                continue
            keeper, *others = sorted(members, key=self._worth)
            kept = self.facts[keeper]
            tags = set(kept.tag_names)
            for index in others:
                fact = self.facts[index]
                if _adds_nothing(fact, kept, tags) and (not fact.may_be_a_step or abs(index - keeper) == 1):
                    self._going.add(index)
                    tags.update(fact.tag_names)
                    why = "the same text" if fact.content == kept.content else "the same statement, written another way"
                    yield Action(
                        "delete", self.store.name, self.ids[index], self.ids[keeper], self.shown[index],
                        self.shown[keeper], why, self.store.path, digest_of(fact), digest_of(kept),
                    )  # fmt: skip

    def matches(self) -> list[Match]:
        scores, words = self.near_pairs(), self.store.words
        templates: defaultdict[object, list[tuple[int, int]]] = defaultdict(list)
        for a, b in sorted(scores):
            templates[self.facts[a].scope, template_of(words[a], frozenset(words[b]))].append((a, b))
        matches = []
        for pairs in templates.values():
            members = sorted({index for pair in pairs for index in pair})
            is_family = len(members) >= _MIN_FAMILY
            for pair in pairs:
                # Two members of a family may still say the same, or the opposite.
                if not is_family or self._is_odd_pair(*pair):
                    matches.append(self.match(pair, scores[pair]))
            if is_family:
                best = max(pairs, key=scores.__getitem__)
                matches.append(family := self.match(best, scores[best]))
                family.family = [self.ids[index] for index in members]
                # Where only one plain number varies, they may all be about one thing, and disagree.
                varying = self.store.bags[best[0]] ^ self.store.bags[best[1]]
                family.reason = "number" if len(varying) == 2 and all(map(str.isdigit, varying)) else "template"
        return matches

    def hygiene(self, matches: list[Match]) -> Iterator[Candidate]:
        name, places = self.store.name, {self.ids[index]: index for index in self.staying()}
        for fact_id, index in places.items():
            fact, shown = self.facts[index], self.shown[index]
            if shown != fact.content:
                yield Candidate("secret", name, fact_id, shown, "holds what looks like a secret", digest_of(fact))
            elif why := transience(shown):
                yield Candidate("transient", name, fact_id, shown, why, digest_of(fact))
        flagged: set[FactId] = set()
        for match in matches:
            old, new = sorted((places[match.a_id], places[match.b_id]), key=self._age)
            if self.ids[old] not in flagged and (found := conflict(self.shown[old], self.shown[new], match)):
                flagged.add(self.ids[old])
                yield Candidate(
                    found.kind, name, self.ids[old], self.shown[old], found.reason, digest_of(self.facts[old]),
                    self.ids[new], self.shown[new],
                )  # fmt: skip

    def secrets_beside_facts(self, mask: Mask) -> Iterator[Candidate]:
        """A line that is no fact has no digest, as it cannot be deleted."""
        beside: list[tuple[FactId, str, Fact | None]] = [
            (number, line, None) for number, line in self.store.other_lines().items()
        ]
        for index in self.staying():
            if (fact := self.facts[index]).tags or fact.metadata:
                beside.append((self.ids[index], f"{fact.tags or ''} {fact.metadata or ''}".strip(), fact))
        for (fact_id, text, holder), shown in zip(beside, mask([text for _, text, _ in beside]), strict=True):
            if shown != text:
                why = f"what looks like a secret is in {'its tags or metadata' if holder else 'code or a table'}"
                yield Candidate("secret", self.store.name, fact_id, shown, why, digest_of(holder) if holder else "")

    def near_pairs(self) -> dict[tuple[int, int], float]:
        bags = self.store.bags
        likenesses = ((pair, likeness(bags[pair[0]], bags[pair[1]])) for pair in candidate_pairs(bags))
        scores = {pair: score for pair, score in likenesses if score >= _MIN_LIKENESS}
        # A vector that is encoded now tells no more than the words do.
        if self.store.has_stored.any():
            near = similar_pairs(self.store.vectors, _MIN_SIMILARITY, self.store.kind, most=4)
            for a, b, similarity in zip(*(column.tolist() for column in near), strict=True):
                scores[a, b] = max(scores.get((a, b), 0), similarity)
        twins: defaultdict[object, list[int]] = defaultdict(list)
        for index in self.staying():
            twins[self.facts[index].scope, *sorted(self.store.words[index])].append(index)
        scores |= {pair: 1 for members in twins.values() for pair in pairwise(members)}
        return {
            (a, b): score
            for (a, b), score in scores.items()
            if self.facts[a].scope == self.facts[b].scope and a not in self._going and b not in self._going
        }

    def _is_odd_pair(self, a: int, b: int) -> bool:
        bags, texts = self.store.bags, (self.facts[a].content, self.facts[b].content)
        return bags[a] == bags[b] or (len(bags[a] ^ bags[b]) == 1 and difference(*texts) == "negation")

    def match(self, pair: tuple[int, int], score: float) -> Match:
        a, b = sorted(pair, key=self._worth)
        match = _match_of((self, a), (self, b), score)
        match.digests = {self.facts[index].fact_id: digest_of(self.facts[index]) for index in pair}
        return match

    def _age(self, index: int) -> tuple[int, int]:
        return revision_at(moment(self.facts[index].created_at)), index

    def _worth(self, index: int) -> tuple[object, ...]:
        """The lowest is kept: one that others hang on, then the more trusted, the more used and the older."""
        fact = self.facts[index]
        return not fact.is_anchor, -round(fact.trust or 0, 9), -(fact.uses or 0), -(fact.helpful or 0), self._age(index)


_Place = tuple[_Survey, int]


def _across(surveys: list[_Survey]) -> Iterator[Match]:
    """Matches between different stores or scopes, where a repeat may be needed."""
    if len({(id(survey), fact.scope) for survey in surveys for fact in survey.facts}) < 2:
        return
    homes: defaultdict[str, dict[object, _Place]] = defaultdict(dict)
    for survey in surveys:
        for index in survey.staying():
            homes[survey.statements[index]].setdefault((id(survey), survey.facts[index].scope), (survey, index))
    for places in homes.values():
        yield from (_match_of(a, b, 1) for a, b in pairwise(places.values()))
    firsts = [next(iter(places.items())) for places in homes.values()]
    bags = [survey.store.bags[index] for _, (survey, index) in firsts]
    for a, b in sorted(candidate_pairs(bags)):
        if firsts[a][0] != firsts[b][0] and (score := likeness(bags[a], bags[b])) >= _MIN_LIKENESS_ACROSS:
            yield _match_of(firsts[a][1], firsts[b][1], score)


def _match_of(first: _Place, second: _Place, score: float) -> Match:
    (one, a), (other, b) = first, second
    is_same = one.statements[a] == other.statements[b]
    reason = "same" if is_same else difference(one.facts[a].content, other.facts[b].content)
    return Match(
        one.store.name,
        one.ids[a],
        other.ids[b],
        reason,
        round(float(score), 4),
        one.shown[a],
        other.shown[b],
        other.store.name,
    )


def _adds_nothing(fact: Fact, kept: Fact, kept_tags: set[str]) -> bool:
    """The same words can be about something else, if their tags, entities or metadata say so."""
    tags = set(fact.tag_names)
    names, kept_names = ({name.casefold() for name in one.entity_names} for one in (fact, kept))
    text = fact.content.casefold()
    return (
        not fact.is_anchor
        and all(name in text for name in names ^ kept_names)
        and (tags <= kept_tags or kept_tags <= tags)
        and fact.metadata == kept.metadata
    )
