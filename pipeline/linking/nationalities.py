"""Finding the country that a word such as "French" stands for, from the graph itself."""

import re
from collections import defaultdict

import numpy as np

from standfirst.pipeline.linking.coherence import Coherence
from standfirst.pipeline.linking.words import fold

_ENDINGS = "n", "an", "ian", "ese", "ish", "i"
_OPENING = re.compile(r"(?:\d{4} )?((?:[A-Z][a-z]+ )?[A-Z][a-z]+(?:an|sh|ch|ese|i|ss|ek)) [a-z]")
_LEAST_DESCRIBED = 3
_LEAST_SHARE = 0.3


def spelled_nationalities(countries: dict[int, str]) -> dict[str, int]:
    """Spell the regular nationalities from the countries' labels. Of namesakes, the last wins."""
    found = {}
    for country, label in countries.items():
        name = fold(label).rpartition(" of ")[2]
        for stem in name, re.sub("(a|e|o|y|ia|ey|en|and)$", "", name):
            found.update({stem + ending: country for ending in _ENDINGS})
    return found


def described_nationalities(
    descriptions: list[str], places: list[int], coherence: Coherence
) -> dict[str, int]:
    """Match the words that open descriptions, as in "Dutch painter", to one of `places` each.

    A word goes to the place that the most entities so described have an edge to, unless a
    commoner word has it: "Christian" is no nationality, though most who are so may be American.
    Of places with as many edges, the first wins.
    """
    described = defaultdict(list)
    for entity, description in enumerate(descriptions if places else []):
        if opening := _OPENING.match(description):
            described[fold(opening[1])].append(entity)
    words: dict[int, str] = {}
    for key, entities in sorted(described.items(), key=lambda item: -len(item[1])):
        if len(entities) < _LEAST_DESCRIBED:
            break
        edges = coherence.adjacency[entities].sum(axis=0)[places]
        if edges.max() > _LEAST_SHARE * len(entities):
            words.setdefault(places[np.argmax(edges)], key)
    return {key: place for place, key in words.items()}
