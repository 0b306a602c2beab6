"""Which articles train and which validate, and the subsets that training goes through."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from standfirst.data.corpus import Corpus
from standfirst.data.errors import StandfirstError
from standfirst.data.records import teacher_key
from standfirst.data.relevance import detected_text
from standfirst.data.samples import Shards, fair_gold_images
from standfirst.data.store.keys import bucket, digest
from standfirst.data.store.rows import Positions

_SUBSETS = 20  # as in MSMO, for a corpus that has none of its own
_GOLD_TEXTS = "gold_texts.txt"  # in a checkpoint


def read_gold_texts(checkpoint: Path) -> frozenset[str]:
    """Return the keys of the texts whose gold images trained this checkpoint's scorer."""
    path = checkpoint / _GOLD_TEXTS
    return frozenset(path.read_text("ascii", "replace").split() if path.exists() else [])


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
    gold_texts: list[str]  # the keys of the texts whose gold images are trained on

    @classmethod
    def of(cls, shards: Shards, learns_gold: bool = False) -> "TrainingData":
        """Choose the articles. With `learns_gold`, other gold images are other data."""
        rows: dict[str, list[tuple[str, int, int]]] = {"train": [], "validation": []}
        gold: list[tuple[str, list[bool]]] = []
        gold_texts: dict[int, str] = {}  # by position
        for position, (article, labels) in enumerate(shards.corpus.labelled()):
            if labels.split in rows and labels.summary and (article.text or article.title):
                encoded = article.encoded_images(shards.vision, shards.max_images)
                content = teacher_key(article, labels, encoded)
                if shards.detections.gallery:  # Other names in the same photos are other data.
                    seen = map(shards.detections.of, article.image_keys[: shards.max_images])
                    content = digest(content, list(map(detected_text, seen)))
                subset = labels.subset or 1 + bucket(article.id, _SUBSETS)
                rows[labels.split].append((content, subset, position))
                if learns_gold and (names := fair_gold_images(article, labels)):
                    gold.append((content, [name in names for name in article.images]))
                    gold_texts[position] = article.text_key
        # In the order of their content, so that neither the files' order nor their place matters.
        train, validation = sorted(rows["train"]), sorted(rows["validation"])
        if not validation:
            held = min(1000, max(1, len(train) // 10))
            validation, train = train[:held], train[held:]
        validation = validation[: max(32, len(train))]  # It should not cost more than training.
        subsets = defaultdict(list)
        for index, (_, subset, _) in enumerate(train):
            subsets[subset].append(index)
        identity = digest([row[:2] for row in train], [row[0] for row in validation])
        return cls(
            shards.corpus.take([position for *_, position in train]),
            shards.corpus.take([position for *_, position in validation]),
            [np.array(subsets[number]) for number in sorted(subsets)],
            digest(identity, sorted(gold)) if gold else identity,
            sorted(gold_texts[position] for *_, position in train if position in gold_texts),
        )

    def save_gold_texts(self, checkpoint: Path) -> None:
        if self.gold_texts:
            (checkpoint / _GOLD_TEXTS).write_text("\n".join(self.gold_texts) + "\n", "ascii")
