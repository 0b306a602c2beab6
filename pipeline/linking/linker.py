"""The linker: find names and concepts, then settle each by its prior and by coherence."""

from typing import Any

import numpy as np

from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.pipeline.linking.aliases import AliasIndex
from standfirst.pipeline.linking.coherence import Coherence
from standfirst.pipeline.linking.evidence import EVIDENCE, Kinds, weigh_match
from standfirst.pipeline.linking.short_forms import Mention, with_short_forms
from standfirst.pipeline.linking.words import Passage, Reader

_COHERENCE = 5.0  # its weight, against evidence and prior
_PROMINENT = 0.5  # a prior: nearly three times the edges of the median entity
_MOST_CANDIDATES = 30
_MOST_NAMES = 200  # that are weighed against each other; the cost is their square


class Linker:
    def __init__(self, graph: EmbeddedGraph, ner: str = "") -> None:
        self.reader = Reader(ner)
        self.ids: list[str] = graph.value("ids")
        self.labels: list[str] = graph.value("labels")
        names = zip(self.labels, graph.value("aliases"), strict=True)
        self.index = AliasIndex(enumerate("\t".join([label, *more]) for label, more in names))
        self.kinds = Kinds(self.labels, graph.value("descriptions"))
        self.coherence = Coherence(len(self.ids), graph.edges)
        prior = np.log1p(self.coherence.degree)
        self.prior = (0.5 * (prior - np.median(prior))).tolist() if len(prior) else []
        for candidates in self.index.candidates.values():
            if len(candidates) > _MOST_CANDIDATES:
                candidates.sort(key=lambda c: -EVIDENCE[c.form] - self.prior[c.entity])
                del candidates[_MOST_CANDIDATES:]

    def link(self, title: str, text: str, sentences: list[list[int]]) -> list[dict[str, Any]]:
        passages = self.reader.read(title, []), self.reader.read(text, sentences)
        lowered = {word.key for passage in passages for word in passage.words if not word.capital}
        mentions = [m for passage in passages for m in self._mentions(passage, lowered)]
        mentions = with_short_forms(mentions, passages, self._is_prominent)
        self._settle([mention for mention in mentions if not mention.short_for])
        rows = []
        for mention in mentions:
            entity = (mention.short_for or mention).entity
            if entity is not None:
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
        return rows

    def _mentions(self, passage: Passage, lowered: set[str]) -> list[Mention]:
        """Find, at each word, the longest name that fits how the words are written."""
        mentions, done = [], 0
        for start in self.index.openings(passage):
            if start < done:
                continue
            for match in self.index.matches_at(passage, start):
                if evidence := weigh_match(passage, match, lowered, self.kinds):
                    mentions.append(Mention(passage, match, evidence))
                    done = match.end
                    break
        return mentions

    def _is_prominent(self, mention: Mention) -> bool:
        return any(
            value > 0 and self.prior[e] > _PROMINENT for e, value in mention.evidence.items()
        )

    def _settle(self, mentions: list[Mention]) -> None:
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
        unique, index = np.unique(entities, return_inverse=True)
        related = self.coherence.relatedness(unique.tolist())[index][:, index]
        related[name[:, None] == name] = 0
        # A sure name is not doubted for having few edges. An unsure one is the more so, the more
        # names there are that it may be related to by chance.
        chance = 0.5 * np.log(max(1, len(names) / 4))
        sure = np.maximum(evidence + prior, 0.1 * evidence)
        score = base = np.where(evidence > 0, sure, evidence + prior - chance)
        for _ in range(2):
            # Each name lends its candidates' support in proportion to their standing.
            standing = np.exp(score - np.maximum.reduceat(score, starts)[name])
            trust = np.sqrt(standing) * np.where(score > 0, 1, 0.7)
            support = np.sort(np.maximum.reduceat(related * trust, starts, axis=1))[:, -3:]
            score = base + _COHERENCE * support @ [0.25, 0.5, 1][-support.shape[1] :]
        values = iter(score.tolist())
        for known in names:
            known.update({entity: next(values) for entity in known})
