"""Which articles train and which validate, and the subsets that training goes through."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from standfirst.data.corpus import Corpus
from standfirst.data.errors import StandfirstError
from standfirst.data.records import teacher_key
from standfirst.data.relevance import detected_text
from standfirst.data.samples import Shards
from standfirst.data.store.keys import bucket, digest
from standfirst.data.store.rows import Positions

_SUBSETS = 20  # as in MSMO, for a corpus that has none of its own


def require_summaries(corpus: Corpus) -> None:
    """Refuse a corpus that lacks one article to train on, and one to validate with."""
    found = Counter[str]()
    for row in corpus.read("split", "summary", "text", "title"):
        found[row["split"]] += bool(row["summary"] and (row["text"] or row["title"]))
        if found["train"] >= (1 if found["validation"] else 2):
            return
    raise StandfirstError(
        "training needs articles with a text and a summary in the train split; "
        f"the corpus has {found['train']} (for a corpus of captions, pass --task caption)"
    )


@dataclass(frozen=True)
class TrainingData:
    train: Corpus
    validation: Corpus
    subsets: list[Positions]
    identity: str  # changes with any article's text, summary, images or place

    @classmethod
    def of(cls, shards: Shards) -> "TrainingData":
        rows: dict[str, list[tuple[str, int, int]]] = {"train": [], "validation": []}
        for position, (article, labels) in enumerate(shards.corpus.labelled()):
            if labels.split in rows and labels.summary and (article.text or article.title):
                encoded = article.encoded_images(shards.vision, shards.max_images)
                content = teacher_key(article, labels, encoded)
                if shards.detections.gallery:  # Other names in the same photos are other data.
                    seen = map(shards.detections.of, article.image_keys[: shards.max_images])
                    content = digest(content, list(map(detected_text, seen)))
                rows[labels.split].append(
                    (content, labels.subset or 1 + bucket(article.id, _SUBSETS), position)
                )
        # In the order of their content, so that neither the files' order nor their place matters.
        train, validation = sorted(rows["train"]), sorted(rows["validation"])
        if not validation:
            held = min(1000, max(1, len(train) // 10))
            validation, train = train[:held], train[held:]
        validation = validation[: max(32, len(train))]  # It should not cost more than training.
        subsets = defaultdict(list)
        for index, (_, subset, _) in enumerate(train):
            subsets[subset].append(index)
        return cls(
            shards.corpus.take([position for *_, position in train]),
            shards.corpus.take([position for *_, position in validation]),
            [np.array(subsets[number]) for number in sorted(subsets)],
            digest([row[:2] for row in train], [row[0] for row in validation]),
        )
