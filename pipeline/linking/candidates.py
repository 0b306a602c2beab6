"""An article's candidates as a table, with the features that need no more than their mention."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from standfirst.pipeline.linking.aliases import Case, Form
from standfirst.pipeline.linking.entities import KINDS, Entities
from standfirst.pipeline.linking.mentions import Mention
from standfirst.pipeline.linking.words import Passage
from standfirst.pipeline.linking.writing import Writing

Features = dict[str, NDArray[Any]]  # a feature's name, and its value in each row


@dataclass(frozen=True)
class Candidates:
    """A row for each entity that each mention may mean. Those of one mention are together."""

    mention: NDArray[np.int64]  # its place among the article's mentions
    entity: NDArray[np.int64]
    features: Features

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """The first row of each mention."""
        return np.flatnonzero(np.diff(self.mention, prepend=-1))

    def over_mention(self, reduction: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Reduce each mention's values, and give the result to each of its rows."""
        sizes = np.diff(self.starts, append=len(self.mention))
        return np.repeat(reduction.reduceat(values, self.starts), sizes)

    def take(self, rows: NDArray[np.bool_]) -> Self:
        features = {name: values[rows] for name, values in self.features.items()}
        return type(self)(self.mention[rows], self.entity[rows], features)

    def with_features(self, features: Features) -> Self:
        return replace(self, features=self.features | features)


def tabulate(
    entities: Entities, passages: Sequence[Passage], mentions: list[Mention]
) -> Candidates:
    """Describe each candidate of one or more mentions: its mention, itself and its rivals."""
    rows = [(number, *c) for number, mention in enumerate(mentions) for c in mention.candidates]
    mention, entity, form, case = np.array(rows, np.int64).T
    writing = Writing(passages, mentions)
    written = [writing.features(each) for each in mentions]
    columns = np.array([list(features.values()) for features in written], float)[mention].T
    features: Features = dict(zip(written[0], columns, strict=True))

    part = (form == Form.LAST_NAME) | (form == Form.FIRST_NAME)
    concept = case == Case.CONCEPT
    kinds = entities.kinds[entity]
    nationality = np.array([each.key in entities.nationalities for each in mentions])[mention]
    # An alias is the surer for resembling its label: by a word, or as its initials.
    unlike_label = np.zeros(len(rows), bool)
    for row in np.flatnonzero(form == Form.ALIAS):
        spelled = mentions[mention[row]].key.split()
        unlike_label[row] = entities.label_words(entity[row]).isdisjoint(spelled)
    features |= {member.name.lower(): form == member for member in Form}
    features |= {kind: (kinds == kind) & ~concept for kind in KINDS}
    features |= {
        "always": np.ones(len(rows)),
        "name": ~concept,
        "uncased_name": ~concept & (features["uncased"] > 0),
        "whole_name": ~part & ~concept,
        "part_of_name": part,
        "concept": concept,
        "acronym": case == Case.ACRONYM,
        "unlike_label": unlike_label,
        "nationality_for_other": nationality & (form != Form.NATIONALITY),
        "described": entities.described[entity],
        "occupation": concept & (kinds == "person"),
        "people_around": entities.people_around[entity],
        "prior": entities.prior[entity].clip(-3, 5),
        "article_names": np.full(len(rows), np.log(min(len(mentions), 100))),
    }
    candidates = Candidates(mention, entity, features)
    several_words = np.array([" " in each.key for each in mentions])[mention]
    return candidates.with_features(_rivalry(candidates, several_words))


def _rivalry(candidates: Candidates, several_words: NDArray[np.bool_]) -> Features:
    """Compare each candidate with the others of its mention."""
    prior, whole = candidates.features["prior"], ~candidates.features["part_of_name"]
    best = candidates.over_mention(np.maximum, prior)
    best_whole = candidates.over_mention(np.maximum, np.where(whole, prior, -np.inf))
    in_full = np.isin(candidates.entity, candidates.entity[whole & several_words])
    short_form = in_full & ~(whole & several_words)
    return {
        "rivals": np.log(candidates.over_mention(np.add, np.ones(len(prior)))),
        "whole_rival": candidates.over_mention(np.add, whole.astype(int)) > whole,
        "behind_best": (best - prior).clip(0, 4),
        "behind_best_whole": (best_whole - prior).clip(0, 4),
        "named_in_full": short_form,
        "rival_named_in_full": candidates.over_mention(np.logical_or, short_form) & ~short_form,
    }
