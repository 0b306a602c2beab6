"""The features of how a candidate fits its article: by its description, and by the other names."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from standfirst.pipeline.linking.candidates import Candidates, Features
from standfirst.pipeline.linking.encoder import SentenceEncoder
from standfirst.pipeline.linking.entities import Entities
from standfirst.pipeline.linking.mentions import Mention
from standfirst.pipeline.linking.words import Passage

_WINDOW = 12  # words on each side of a mention
_MOST_ANCHORS = 200  # that a candidate is compared with, so that long articles take linear time
_BESIDE = 6  # characters between two mentions, as in "Paris, Texas" and "Paris in Texas"


def shared_words(
    entities: Entities, passages: Sequence[Passage], mentions: list[Mention], table: Candidates
) -> Features:
    """Measure how much of each label and description stands near its mention, and anywhere."""
    in_article = {word.singular for passage in passages for word in passage.words}
    near, anywhere = [], []
    for number, entity in zip(table.mention.tolist(), table.entity.tolist(), strict=True):
        mention = mentions[number]
        spelled = {word.singular for word in mention.words}
        terms = {
            term: rarity for term, rarity in entities.terms(entity).items() if term not in spelled
        }
        window = mention.passage.words[max(mention.start - _WINDOW, 0) : mention.end + _WINDOW]
        around = {word.singular for word in window}
        near.append(sum(rarity for term, rarity in terms.items() if term in around))
        found = sum(rarity for term, rarity in terms.items() if term in in_article)
        anywhere.append(found / (sum(terms.values()) + 0.5))
    return {"description_near": np.minimum(near, 2), "description_anywhere": np.array(anywhere)}


def similarity(
    encoder: SentenceEncoder,
    entities: Entities,
    opening: str,
    mentions: list[Mention],
    table: Candidates,
) -> Features:
    """Compare each label and description with the article's opening, and with its mention."""
    texts = (f"{entities.labels[e]}, {entities.descriptions[e]}" for e in table.entity.tolist())
    described = np.array([encoder.phrase(text) for text in texts])
    spelled = np.array([encoder.phrase(mentions[number].key) for number in table.mention.tolist()])
    # Cosines are centred and spread like the other features, which share one penalty in fitting.
    return {
        "like_article": 5 * (described @ encoder.encode(opening) - 0.25),
        "like_mention": 5 * ((described * spelled).sum(axis=1) - 0.5),
    }


def coherence(
    entities: Entities, mentions: list[Mention], table: Candidates, belief: NDArray[np.float64]
) -> Features:
    """Relate each candidate to those of the article's other names, as far as they are believed.

    A reading is a name with one of its entities. The likeliest readings are the anchors.
    """
    _, names = np.unique([mention.key for mention in mentions], return_inverse=True)
    pairs = names[table.mention] * len(entities.ids) + table.entity
    readings, reading = np.unique(pairs, return_inverse=True)
    name, entity = np.divmod(readings, len(entities.ids))
    strongest = np.zeros(len(readings))
    np.maximum.at(strongest, reading, belief)
    anchors = np.argsort(-strongest, kind="stable")[:_MOST_ANCHORS]

    weight = (name[:, None] != name[anchors]) * strongest[anchors]  # [readings, anchors]
    same = entity[:, None] == entity[anchors]
    others = weight * ~same
    total = others.sum(axis=1) + 1
    cosines = entities.coherence.shared_neighbours(entity, entity[anchors])
    edges = entities.coherence.joined(entity, entity[anchors])
    shared, joined = cosines * others, edges * others
    specific = 4 / np.log(entities.coherence.degree[entity[anchors]] + 3)
    # Names that are all doubtful can still bear each other out, as the surnames of a band do.
    standing = np.zeros(len(readings))
    np.maximum.at(standing, reading, np.sqrt(belief / table.over_mention(np.maximum, belief)))
    possible = (others > 0) * standing[anchors]
    related = possible * (cosines + 0.3 * edges)
    by_reading = {
        "best_possible_tie": 3 * related.max(axis=1),
        "tie_over_chance": 3 * related.max(axis=1) / np.log2(2 + possible.sum(axis=1) / 4),
        "under_other_name": (weight * same).max(axis=1),
        "anchors": np.log(total) / 2,
        "most_shared_neighbours": np.sqrt(shared.max(axis=1)),
        "mean_shared_neighbours": np.sqrt(shared.sum(axis=1) / total),
        "any_edge": joined.max(axis=1),
        "specific_edges": np.log1p(joined @ specific),
        "share_of_edges": joined.sum(axis=1) / total,
    }
    features = {feature: values[reading] for feature, values in by_reading.items()}
    return features | {"edge_beside": _edge_beside(entities, mentions, table, belief)}


def _edge_beside(
    entities: Entities, mentions: list[Mention], table: Candidates, belief: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the most belief in a candidate that stands next to each, and has an edge to it."""
    support = np.zeros(len(belief))
    bounds = table.mention.searchsorted(np.arange(len(mentions) + 1)).tolist()
    pairs = [
        pair
        for number, (left, right) in enumerate(pairwise(mentions))
        if left.passage is right.passage and right.span[0] - left.span[1] < _BESIDE
        for pair in product(
            range(*bounds[number : number + 2]), range(*bounds[number + 1 : number + 3])
        )
    ]
    if pairs:
        rows, beside = np.concatenate([pairs, np.fliplr(pairs)]).T
        joined = entities.coherence.adjacency[table.entity[rows], table.entity[beside]]
        np.maximum.at(support, rows, joined * belief[beside])
    return support
