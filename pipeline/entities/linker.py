"""The linker: find names and concepts, then settle each by its prior and by coherence."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.pipeline.entities.aliases import (
    COMPANY_FORMS,
    AliasIndex,
    Candidate,
    Case,
    Form,
    Match,
)
from standfirst.pipeline.entities.coherence import Coherence
from standfirst.pipeline.entities.words import Passage, Reader, stop_words

# Works and bands borrow their names from other things, so a name alone is weak evidence of them.
_WORK = re.compile(
    r"\b(film|movie|band|album|song|single|series|sitcom|show|novel|game|musical|duo|play)\b"
    r"(?! (actor|actress|director|producer|editor|composer|studio|company|genre|developer"
    r"|publisher|production|award|festival|and|host|critic|industry|distribut))"
)
_TITLES = frozenset(
    "mr mrs ms dr sir president chairman chairwoman chief ceo secretary minister prime senator sen "
    "rep gov governor mayor coach manager director spokesman spokeswoman king queen prince general "
    "gen judge".split()
)
_CALENDAR = frozenset(
    "january february march april may june july august september october november december "
    "monday tuesday wednesday thursday friday saturday sunday".split()
)
# A link is made when its evidence, plus what coherence adds, is above zero.
_EVIDENCE = {
    Form.LABEL: 2.0,
    Form.ALIAS: 1.5,
    Form.SHORTENED: 1.0,
    Form.LAST_NAME: -1.5,
    Form.FIRST_NAME: -2.0,
}
_COHERENCE = 5.0
_MOST_CANDIDATES = 30
_MOST_NAMES = 300  # that are weighed against each other; the cost is their square


@dataclass
class _Mention:
    passage: Passage
    match: Match
    evidence: dict[int, float]  # by entity
    short_for: "_Mention | None" = None
    entity: int | None = None


class Linker:
    def __init__(self, graph: EmbeddedGraph, ner: str = "") -> None:
        self.reader = Reader(ner)
        self.ids: list[str] = graph.value("ids")
        self.labels: list[str] = graph.value("labels")
        names = zip(self.labels, graph.value("aliases"), strict=True)
        self.index = AliasIndex(enumerate("\t".join([label, *more]) for label, more in names))
        self.works = [bool(_WORK.search(text)) for text in graph.value("descriptions")]
        self.coherence = Coherence(len(self.ids), graph.edges)
        prior = np.log1p(self.coherence.degree)
        self.prior = (0.5 * (prior - np.median(prior))).tolist() if len(prior) else []
        for candidates in self.index.candidates.values():
            if len(candidates) > _MOST_CANDIDATES:
                candidates.sort(key=lambda c: -_EVIDENCE[c.form] - self.prior[c.entity])
                del candidates[_MOST_CANDIDATES:]

    def link(self, title: str, text: str, sentences: list[list[int]]) -> list[dict[str, Any]]:
        passages = self.reader.read(title, []), self.reader.read(text, sentences)
        lowered = {word.key for passage in passages for word in passage.words if not word.capital}
        mentions = [m for passage in passages for m in self._mentions(passage, lowered)]
        mentions = _with_short_forms(mentions, passages)
        self._settle([mention for mention in mentions if not mention.short_for])
        rows = []
        for mention in mentions:
            if (entity := (mention.short_for or mention).entity) is not None:
                passage, first, last = mention.passage, mention.match.start, mention.match.end - 1
                rows.append(
                    {
                        "entity": entity,
                        "id": self.ids[entity],
                        "label": self.labels[entity],
                        "sentence": passage.sentence[first],
                        "start": passage.starts[first],
                        "end": passage.starts[last] + len(passage.words[last].text),
                    }
                )
        return sorted(rows, key=lambda row: (row["sentence"], row["start"]))

    def _mentions(self, passage: Passage, lowered: set[str]) -> list[_Mention]:
        """At each word, the longest name that fits how the words are written."""
        cased, mentions, done = _is_cased(passage), [], 0
        for start in self.index.openings(passage):
            for match in self.index.matches_at(passage, start) if start >= done else []:
                if evidence := self._evidence(passage, match, cased, lowered):
                    mentions.append(_Mention(passage, match, evidence))
                    done = match.end
                    break
        return mentions

    def _evidence(
        self, passage: Passage, match: Match, cased: bool, lowered: set[str]
    ) -> dict[int, float]:
        words = passage.words[match.start : match.end]
        content = [word for word in words if word.key and word.key not in stop_words()]
        shouted = all(word.upper for word in words if word.key)
        evidence = {c.entity: 1.0 for c in match.candidates if c.case == Case.CONCEPT and content}
        if cased and not any(word.capital for word in content or words):
            return evidence
        if match.key in _CALENDAR or (
            cased and content and not content[-1].capital and content[-1].text.isalpha()
        ):
            return evidence
        # A capital inside a sentence marks a name, and so does a model that was asked.
        marked = cased and any(
            word.capital and not passage.opens_sentence(at)
            for at, word in enumerate(words, match.start)
        )
        if passage.names is not None and cased:
            marked = any(first < match.end and match.start < end for first, end in passage.names)
        common = all(word.common for word in content)
        for candidate in match.candidates:
            if candidate.case == Case.ACRONYM:
                if shouted and (cased or not common) and content + words[:1]:
                    evidence[candidate.entity] = 1.0
                elif not cased and not common or "." in words[0].text:
                    evidence[candidate.entity] = 1.0 if "." in words[0].text else -1.0
            elif candidate.case == Case.NAME and content:
                doubt = self._doubt(
                    candidate, len(content), common, marked, cased and match.key in lowered
                )
                if doubt is not None:
                    evidence.setdefault(candidate.entity, _EVIDENCE[candidate.form] - doubt)
        if cased and _inside_longer_name(passage, match):
            named = {c.entity for c in match.candidates if c.case != Case.CONCEPT}
            return {entity: value for entity, value in evidence.items() if entity not in named}
        return evidence

    def _doubt(
        self, candidate: Candidate, length: int, common: bool, marked: bool, also_lower: bool
    ) -> float | None:
        """What counts against a name that is also ordinary words; None rules it out."""
        work = self.works[candidate.entity]
        if work and candidate.form >= Form.LAST_NAME:
            return None
        if not common:
            return (1.0 if marked else 2.0) * work
        if marked:
            return 3.0 * work if length == 1 else 1.0 * work
        if work or also_lower or candidate.form >= Form.LAST_NAME:
            return None
        return 3.0 if length == 1 else 1.0

    def _settle(self, mentions: list[_Mention]) -> None:
        """Choose one entity, or none, for each distinct name, given the likely ones of the rest."""
        scores: dict[str, dict[int, float]] = {}
        for mention in mentions:
            known = scores.setdefault(mention.match.key, {})
            for entity, evidence in mention.evidence.items():
                known[entity] = max(evidence, known.get(entity, evidence))
        if any(len(known) > 1 or min(known.values()) <= 0 for known in scores.values()):
            self._weigh(list(scores.values())[:_MOST_NAMES])
        for mention in mentions:
            known = scores[mention.match.key]
            best = max(mention.evidence, key=known.__getitem__)
            mention.entity = best if known[best] > 0 else None

    def _weigh(self, names: list[dict[int, float]]) -> None:
        entities = [entity for known in names for entity in known]
        evidence = np.array([value for known in names for value in known.values()])
        prior = np.array([self.prior[entity] for entity in entities])
        sizes = [len(known) for known in names]
        starts, name = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(names)), sizes)
        unique, at = np.unique(entities, return_inverse=True)
        related = self.coherence.relatedness(unique.tolist())[at][:, at]
        related[name[:, None] == name] = 0
        # A sure name is not doubted for having few edges.
        base = np.where(
            evidence > 0, np.maximum(evidence + prior, 0.1 * evidence), evidence + prior
        )
        score = base
        for _ in range(2):
            # Each name lends its candidates' support in proportion to their standing.
            standing = np.exp(score - np.maximum.reduceat(score, starts)[name])
            trust = np.sqrt(standing) * np.where(score > 0, 1, 0.7)
            support = np.sort(np.maximum.reduceat(related * trust, starts, axis=1))[:, -3:]
            score = base + _COHERENCE * support @ [0.25, 0.5, 1][-support.shape[1] :]
        values = iter(score.tolist())
        for known in names:
            known.update({entity: next(values) for entity in known})


def _is_cased(passage: Passage) -> bool:
    """False for lower-cased text, and for a headline whose every word has a capital."""
    letters = [word.capital for word in passage.words[:200] if len(word.key) > 3]
    headline = len(letters) > 3 and all(letters) and max(passage.sentence) <= 0
    return any(word.capital for word in passage.words) and not headline


def _continues_name(passage: Passage, at: int, beside: int) -> bool:
    if not 0 <= at < len(passage.words) or passage.sentence[at] != passage.sentence[beside]:
        return False
    word = passage.words[at]
    other = _TITLES, COMPANY_FORMS, _CALENDAR, stop_words()
    return word.capital and not word.upper and not any(word.key in kind for kind in other)


def _inside_longer_name(passage: Passage, match: Match) -> bool:
    """As "Washington" is in "Denzel Washington" and in "Washington Mutual"."""
    if match.end - match.start > 1 or passage.words[match.start].upper:
        return False
    before = match.start - 1
    return _continues_name(passage, match.end, match.start) or (
        _continues_name(passage, before, match.start) and not passage.words[before].common
    )


def _with_short_forms(mentions: list[_Mention], passages: tuple[Passage, ...]) -> list[_Mention]:
    """Resolve "Brady" to the "Tom Brady" before it, whether or not the graph knows the latter."""
    full: dict[str, _Mention] = {}
    for mention in mentions:
        words = mention.passage.words[mention.match.start : mention.match.end]
        named = any(
            c.case == Case.NAME and c.form < Form.LAST_NAME for c in mention.match.candidates
        )
        if named and 2 <= len(words) <= 4 and not all(word.common for word in words):
            last = words[0] if words[-1].key in COMPANY_FORMS else words[-1]
            if not last.common or (last.capital and not words[0].common and len(words) == 2):
                full.setdefault(last.key, mention)
    taken = {
        (id(m.passage), at)
        for m in mentions
        if m.match.end - m.match.start > 1
        for at in range(m.match.start, m.match.end)
    }
    resolved: dict[tuple[int, int], _Mention] = {}
    for passage in passages:
        for at, word in enumerate(passage.words):
            if not (word.capital or word.key in full) or (id(passage), at) in taken:
                continue
            match = Match(at, at + 1, word.key, [])
            before = _continues_name(passage, at - 1, at) and not passage.words[at - 1].common
            if before and not word.upper and not _continues_name(passage, at + 1, at):
                full.setdefault(word.key, _Mention(passage, match, {}))  # a stranger's surname
            elif (
                word.key in full
                and (word.capital or not word.common)
                and not _inside_longer_name(passage, match)
            ):
                resolved[id(passage), at] = _Mention(passage, match, {}, short_for=full[word.key])
    kept = []
    for mention in mentions:
        place = id(mention.passage), mention.match.start
        if place in resolved and _stands_alone(mention, resolved[place]):
            del resolved[place]
        if place not in resolved:
            kept.append(mention)
    return kept + list(resolved.values())


def _stands_alone(mention: _Mention, short: _Mention) -> bool:
    """ "China" is still China after "South China", though "Jordan" is short for "Michael Jordan"."""
    full = short.short_for
    assert full is not None
    first = full.passage.words[full.match.start - (not full.evidence)]
    own_label = any(
        c.form == Form.LABEL and c.case != Case.CONCEPT for c in mention.match.candidates
    )
    return own_label and (first.common or not full.evidence)
