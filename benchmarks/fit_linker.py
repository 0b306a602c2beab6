"""Fits the linker's weights, and scores each labelled set with that set left out.

    python benchmarks/fit_linker.py $STANDFIRST_TEST_DATA [--write]

Wiki-Fair is never opened. Each document is read as written, lower-cased, and against the graph
without its descriptions, so that one set of weights serves all three.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from linking import Benchmark, default_encoder, without_vectors
from scipy.optimize import minimize

from standfirst.data.text import sentence_spans
from standfirst.pipeline.linking import WEIGHTS
from standfirst.pipeline.linking.aliases import Case, Form
from standfirst.pipeline.linking.candidates import Candidates, tabulate
from standfirst.pipeline.linking.linker import Linker
from standfirst.pipeline.linking.mentions import Mention, find_mentions
from standfirst.pipeline.linking.scorer import Scorer
from standfirst.pipeline.linking.words import Passage

SETS = "msnbc-updated", "reuters-128", "kore50", "rss-500", "oke-2016"
LABELS_EVERY_NAME = {"msnbc-updated"}
LABELS_PLAIN_NOUNS = {"oke-2016"}
LABELS_TWO_NAMES = {"rss-500"}  # of each sentence, however many it has

# Each group of candidates has weights of its own, with this L2 penalty.
PENALTIES = {"name": 2.0, "concept": 1.0} | dict.fromkeys(
    ["whole_name", "part_of_name", "acronym", "person", "team", "place", "uncased_name"], 3.0
)
GROUPS = list(PENALTIES)
# Plain nouns are labelled only in one set of single sentences, which can teach no more than these.
OF_CONCEPTS = set(
    "always label unlike_label one_dictionary_word also_verb also_adjective agent_noun occupation "
    "people_around prior described name_before name_after noun_after like_mention any_edge short "
    "description_near like_article".split()
)
UNLABELLED_NOUN = 0.5  # its weight: that set labels roles, and passes over most other nouns
ALTERED = 0.3  # the weight of a lower-cased document, or of one without descriptions
ENCODED = "like_article", "like_mention"


@dataclass
class Example:
    """A document as one linker reads it. `right` and `weights` have an element a mention."""

    source: str
    linker: Linker
    text: str
    passages: list[Passage]
    mentions: list[Mention]
    table: Candidates
    right: list[set[int] | None]  # empty where no candidate is
    weights: np.ndarray  # 0 where the labels do not tell


def right_entities(source: str, document: dict, mention: Mention, wikidata: list[str]):
    """Return the candidates that the labels bear out, or None if they say nothing of them."""
    text, (start, end) = document["text"], mention.span
    labels = [one for one in document["labels"] if one["span"][0] < end and start < one["span"][1]]
    # The sets give a nationality its people, or nothing. We give it its country.
    countries = {c.entity for c in mention.candidates if c.form == Form.NATIONALITY}
    alone = any(label["span"] == [start, end] for label in labels)
    if countries and (alone or not (labels or source in LABELS_TWO_NAMES)):
        return countries
    labelled = {label["entity_id"] for label in labels}
    if right := {c.entity for c in mention.candidates if wikidata[c.entity] in labelled}:
        return right
    qualifies = any(text[label["span"][0] : start].endswith(", ") for label in labels)
    if qualifies or "<NO_MAPPING>" in labelled:
        return None
    if labels or is_silence_telling(source, document, mention, wikidata):
        return set()
    return None


def is_silence_telling(source: str, document: dict, mention: Mention, wikidata: list[str]):
    """Tell whether a mention with no label is no entity, and not one that its set passes over."""
    written = document["text"][slice(*mention.span)]
    lower_case, initials = written.islower(), written.isupper()
    plain_word = len(mention.words) == 1 and mention.words[0].common and not initials
    concept = any(c.case == Case.CONCEPT for c in mention.candidates)
    if concept and (lower_case or source not in LABELS_EVERY_NAME):
        return source in LABELS_PLAIN_NOUNS and plain_word
    if lower_case:
        return True
    elsewhere = {label["entity_id"] for label in document["labels"]}
    if source in LABELS_TWO_NAMES or any(
        wikidata[c.entity] in elsewhere for c in mention.candidates
    ):
        return False
    whole = any(c.form < Form.LAST_NAME for c in mention.candidates)
    return source in LABELS_EVERY_NAME or plain_word or not whole


def mention_weights(mentions: list[Mention], right: list[set[int] | None]):
    """Weigh each mention in the loss. The repeats of a name are not so many new examples."""
    repeats = Counter(mention.key for mention in mentions)
    weights = np.array([repeats[mention.key] ** -0.5 for mention in mentions])
    for number, mention in enumerate(mentions):
        if right[number] is None:
            weights[number] = 0
        elif not right[number] and all(c.case == Case.CONCEPT for c in mention.candidates):
            weights[number] *= UNLABELLED_NOUN
    return weights


def read_examples(benchmark: Benchmark, linker: Linker, lowercase: bool, weight: float):
    wikidata = [benchmark.wikidata.get(entity) for entity in linker.entities.ids]
    for source in SETS:
        for document in benchmark.documents(source):
            text = document["text"].lower() if lowercase else document["text"]
            passages = [linker.reader.read(text, sentence_spans(text))]
            mentions = find_mentions(linker.entities.index, passages)
            if not mentions:
                continue
            right = [right_entities(source, document, mention, wikidata) for mention in mentions]
            weights = weight * mention_weights(mentions, right)
            table = tabulate(linker.entities, passages, mentions)
            yield Example(source, linker, text, passages, mentions, table, right, weights)


def in_context(examples: list[Example], first: Scorer):
    """Yield the examples as the final scorer sees them."""
    for one in examples:
        table = one.linker.read_context(one.text, one.passages, one.mentions, one.table, first)
        if len(table.entity):
            yield replace(one, table=table)


def stack(examples: list[Example], names: list[str]):
    """Join the examples' labelled rows. Return them, which are right, and each one's weight."""
    mention, columns, right, weights, seen = [], [], [], [], 0
    for example in examples:
        table = example.table
        rows = example.weights[table.mention] > 0
        numbers, entities = table.mention[rows], table.entity[rows]
        columns.append(np.array([table.features[name] for name in names], np.float32)[:, rows])
        right += [e in example.right[n] for n, e in zip(numbers, entities, strict=True)]
        weights.append(example.weights[numbers])
        mention.append(numbers + seen)
        seen += len(example.mentions)
    mention = np.concatenate(mention)
    features = dict(zip(names, np.hstack(columns), strict=True))
    return Candidates(mention, mention, features), np.array(right), np.concatenate(weights)


def fit_scorer(examples: list[Example], without=()):
    """Maximise the likelihood of each mention's right candidates, or of none, less the penalty."""
    names = [name for name in examples[0].table.features if name not in without]
    table, right, weights = stack(examples, names)
    features = np.array(list(table.features.values()))
    groups = np.array([table.features[name] for name in GROUPS])
    none_is_right = ~table.over_mention(np.logical_or, right)
    penalty = np.array(list(PENALTIES.values()))
    free = np.array([[g != "concept" or name in OF_CONCEPTS for g in GROUPS] for name in names])

    def loss_and_gradient(flat):
        matrix = flat.reshape(len(names), len(GROUPS))
        logits = (groups * (matrix.T.astype(np.float32) @ features)).sum(axis=0, dtype=float)
        odds = np.exp(logits.clip(-50, 50))
        total = table.over_mention(np.add, odds) + 1
        wanted = table.over_mention(np.add, odds * right) + none_is_right
        loss = (weights * np.log(total / wanted))[table.starts].sum()
        slopes = (weights * odds * (1 / total - right / wanted)).astype(np.float32)
        gradient = features @ (groups * slopes).T + penalty * matrix
        return loss + (penalty * matrix**2).sum() / 2, (gradient * free).ravel()

    start, options = np.zeros(len(names) * len(GROUPS)), {"maxiter": 150}
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return dict(zip(names, best.reshape(len(names), -1).round(3).tolist(), strict=True))


def fit(examples: list[Example]):
    shortlist = fit_scorer(examples)
    read = list(in_context(examples, Scorer(GROUPS, shortlist)))
    return {
        "groups": GROUPS,
        "shortlist": shortlist,
        "with_encoder": fit_scorer([example for example in read if example.linker.encoder]),
        "without_encoder": fit_scorer(read, without=ENCODED),
    }


def write(weights: dict):
    """Write the weights with a line for each feature."""
    blocks = [f'"groups": {json.dumps(GROUPS)}']
    for scorer in "shortlist", "with_encoder", "without_encoder":
        lines = (f'  "{name}": {json.dumps(row)}' for name, row in weights[scorer].items())
        blocks.append(f'"{scorer}": {{\n' + ",\n".join(lines) + "\n}")
    WEIGHTS.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with linking/ and graphs/fb15k237/")
    parser.add_argument("--write", action="store_true", help="also fit to all five, and save")
    args = parser.parse_args()
    benchmark, encoder = Benchmark(args.data), default_encoder()
    encoder.encode = encoder.phrase  # Each document is read many times.
    graph = benchmark.graph
    linker = Linker(without_vectors(graph), encoder=encoder)
    no_encoder = Linker(without_vectors(graph))
    bare = Linker(without_vectors(replace(graph, descriptions=[""] * len(graph.ids))))
    examples = [
        *read_examples(benchmark, linker, lowercase=False, weight=1),
        *read_examples(benchmark, linker, lowercase=True, weight=ALTERED),
        *read_examples(benchmark, bare, lowercase=False, weight=ALTERED),
    ]
    if args.write:
        write(fit(examples))
    for left_out in SETS:
        weights = fit([example for example in examples if example.source != left_out])
        for each in linker, no_encoder, bare:
            each.use_weights(weights)
        scores = {
            "as_written": benchmark.score(linker, left_out),
            "lower_cased": benchmark.score(linker, left_out, lowercase=True),
            "no_encoder": benchmark.score(no_encoder, left_out),
            "no_descriptions": benchmark.score(bare, left_out),
        }
        print(json.dumps({left_out: scores}), flush=True)


if __name__ == "__main__":
    main()
