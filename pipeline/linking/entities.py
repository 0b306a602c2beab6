"""What the linker knows of a graph's entities before it reads an article."""

import re
from collections import Counter
from functools import lru_cache
from math import log

import numpy as np

from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.pipeline.linking.aliases import AliasIndex, Candidate, Case, Form
from standfirst.pipeline.linking.coherence import Coherence
from standfirst.pipeline.linking.nationalities import described_nationalities, spelled_nationalities
from standfirst.pipeline.linking.words import STOP_KEYS, fold, singular

_MOST_CANDIDATES = 20

# An entity's kind is the first of these nouns in its qualifier or description.
KINDS = {
    "country": "country|republic|monarchy|sovereign state|nation",
    "place": "city|town|county|state|capital|province|region|village|borough|island|municipality",
    "team": "team|club|franchise",
    "organisation": "company|corporation|university|college|school|party|organi[sz]ation|agency",
    "work": "film|movie|band|album|song|series|sitcom|show|novel|game|musical|duo|play",
    "person": r"actor|actress|singer|musician|writer|author|player|politician|president|person"
    r"|director|producer|composer|comedian|poet|artist|\w+ist",
}
# The noun heads its phrase: "film" is not the kind of a "film director".
_KIND = re.compile(
    r"\b(?:"
    + "|".join(f"(?P<{kind}>{nouns})" for kind, nouns in KINDS.items())
    + r")(?=$|[^\w ]| (?:\(|(?:in|of|by|from|and|on|for|with|that|which|who|\w+ed)\b))",
    re.IGNORECASE,
)


class Entities:
    """A graph's names, kinds, priors and edges. Lists and arrays have an element an entity."""

    def __init__(self, graph: EmbeddedGraph) -> None:
        self.ids: list[str] = graph.value("ids")
        self.labels: list[str] = graph.value("labels")
        self.descriptions: list[str] = graph.value("descriptions")
        self.described = np.array([bool(text) for text in self.descriptions], bool)
        self.kinds = np.array(list(map(_kind, self.labels, self.descriptions)), str)
        self.coherence = Coherence(len(self.ids), graph.edges)
        degree = self.coherence.degree
        # The prior is the log of an entity's edges over the median entity's, whatever the graph.
        self.prior = np.log1p(degree) - np.log1p(np.median(degree) if self.ids else 0)
        people = (self.kinds == "person").astype(float)
        self.people_around = self.coherence.adjacency @ people / np.maximum(degree, 1)
        # In a graph of concepts, a common word is its entity. In an encyclopedia of names it labels
        # one narrow sense, such as "end" in football, which the article has to bear out.
        concepts = sum(label.islower() for label in self.labels)
        self.encyclopedic = len(self.ids) > 1000 and concepts < len(self.ids) / 4
        self.index = self._index(graph.value("aliases"))
        self._add_nationalities()
        self._frequency = Counter(key for text in self.descriptions for key in _keys(text))
        self.terms = lru_cache(maxsize=1 << 16)(self._terms)
        self.label_words = lru_cache(maxsize=1 << 16)(self._label_words)

    def _index(self, aliases: list[list[str]]) -> AliasIndex:
        """Index all names. Each keeps its likeliest entities, whole names before parts."""
        names = zip(self.labels, aliases, strict=True)
        index = AliasIndex(enumerate("\t".join([label, *more]) for label, more in names))
        prior = self.prior.tolist()
        for candidates in index.candidates.values():
            if len(candidates) > 1:
                candidates.sort(key=lambda c: (c.form >= Form.LAST_NAME, -prior[c.entity]))
                del candidates[_MOST_CANDIDATES:]
        return index

    def _add_nationalities(self) -> None:
        by_prior = np.argsort(self.prior, kind="stable")
        kinds = self.kinds[by_prior]
        countries = {
            entity: self.labels[entity] for entity in by_prior[kinds == "country"].tolist()
        }
        places = by_prior[np.isin(kinds, ["country", "place"])].tolist()[::-1]
        self.nationalities = spelled_nationalities(countries)
        self.nationalities |= described_nationalities(self.descriptions, places, self.coherence)
        for key, country in self.nationalities.items():
            self.index.add(key, Candidate(country, Form.NATIONALITY, Case.NAME))

    def _label_words(self, entity: int) -> set[str]:
        """Return the words of an entity's label, and its initials as one more."""
        label = self.labels[entity]
        return _keys(label) | {fold("".join(filter(str.isupper, label)))}

    def _terms(self, entity: int) -> dict[str, float]:
        """Return the words of an entity's label and description, each with its rarity, 0 to 1."""
        keys = sorted(_keys(f"{self.labels[entity]} {self.descriptions[entity]}"))
        most = log(len(self.ids) + 1)
        return {singular(key): 1 - log(self._frequency[key] + 1) / most for key in keys}


def _keys(text: str) -> set[str]:
    return set(fold(text).split()) - STOP_KEYS


def _kind(label: str, description: str) -> str:
    found = _KIND.search(label.partition(" (")[2]) or _KIND.search(description)
    return str(found.lastgroup) if found else ""
