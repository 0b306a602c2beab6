"""A graph made from a corpus: its names and nouns, joined where they occur together."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby, product

from standfirst.data.graphs.builder import GraphBuilder
from standfirst.data.graphs.graph import Graph
from standfirst.data.records import Article
from standfirst.pipeline.linking.words import STOP_KEYS, Passage, Reader, is_noun

_MOST_ENTITIES = 50_000
_PER_SENTENCE = 12
_SENTENCES = 30  # of an article, which bounds the pairs to count
_NEIGHBOURS = 10


def graph_from_articles(articles: Iterable[Article]) -> Graph:
    """Build a graph from titles and texts only, so that no summary can reach a prediction."""
    reader, documents, frequency = Reader(), [], Counter[str]()
    for article in articles:
        spans = article.sentences[:_SENTENCES]
        title = _terms(reader.read(article.title, []))
        body = _terms(reader.read(article.text[: spans[-1][1]] if spans else "", spans))
        documents.append(([term for terms in title for term in terms], body))
        frequency.update(list(dict.fromkeys(term for terms in title + body for term in terms)))
    least = 1 if len(documents) < 20 else 2
    known = {term for term, count in frequency.most_common(_MOST_ENTITIES) if count >= least}
    pairs: dict[str, Counter[tuple[str, str]]] = {"near": Counter(), "headlines": Counter()}
    for title_terms, body in documents:
        sentences = [[term for term in terms if term in known][:_PER_SENTENCE] for terms in body]
        for terms in sentences:
            pairs["near"].update(combinations(sorted(terms), 2))
        headline = [term for term in title_terms if term in known][:_PER_SENTENCE]
        pairs["headlines"].update(product(headline, sentences[0] if sentences else []))
    builder = GraphBuilder()
    triples = (t for name, counts in pairs.items() for t in _strongest(name, counts, frequency))
    return builder.build(builder.number(triples))


def _terms(passage: Passage) -> list[list[str]]:
    """List, by sentence, each run of capitalised words and each other noun in the singular."""
    sentences: dict[int, dict[str, None]] = defaultdict(dict)

    def place(index: int) -> tuple[int, bool]:
        word = passage.words[index]
        ordinary = word.key in STOP_KEYS or (word.common and passage.opens_sentence(index))
        return passage.sentence[index], word.capital and not ordinary

    for (sentence, named), run in groupby(range(len(passage.words)), place):
        words = [passage.words[index] for index in run]
        if named:
            terms = [" ".join(word.text for word in words)] if len(words) <= 4 else []
        else:
            terms = [w.singular for w in words if is_noun(w.key) and not w.key.endswith("ing")]
        sentences[sentence] |= dict.fromkeys(term for term in terms if len(term) > 2)
    return [list(terms) for terms in sentences.values()]


def _strongest(
    relation: str, counts: Counter[tuple[str, str]], frequency: Counter[str]
) -> Iterator[tuple[str, str, str]]:
    """Join each term to the others that it meets most often, for how common they are."""
    strengths = defaultdict(list)
    for (head, tail), count in counts.items():
        if head != tail:
            strength = count / math.sqrt((frequency[head] + 5) * (frequency[tail] + 5))
            for term in head, tail:
                strengths[term].append((strength, head, tail))
    kept = {edge[1:] for edges in strengths.values() for edge in sorted(edges)[-_NEIGHBOURS:]}
    return ((head, relation, tail) for head, tail in sorted(kept))
