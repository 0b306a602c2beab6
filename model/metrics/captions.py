"""Caption scores through pycocoevalcap, and the precision and recall of names."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from standfirst.data.detections import spoken
from standfirst.data.errors import one_line
from standfirst.model.m4c.words import phrase, split_words

METRICS = {
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "rougeL": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "name_precision": "names, P",
    "name_recall": "names, R",
}
_Texts = dict[int, list[str]]


class CaptionScorer:
    """Scores captions against fixed references. `notes` says what could not be computed."""

    def __init__(self, references: Sequence[Sequence[str]], people: Iterable[str]) -> None:
        self.notes: list[str] = []
        self._java = bool(shutil.which("java"))
        if not self._java:
            self.notes.append(
                "METEOR, SPICE and Stanford's tokeniser need Java: install it for those, and for "
                "scores that compare exactly with published ones"
            )
        self._references = self._tokenized(references)
        self._people = {phrase(spoken(name)) for name in people} - {()}
        self._named = [set().union(*map(self._names_in, texts)) for texts in references]
        self._scorers = self._available_scorers()

    def __call__(self, captions: Sequence[str]) -> tuple[dict[str, float | None], list[float]]:
        """Return the scores times 100, and each caption's CIDEr."""
        texts = self._tokenized([[caption] for caption in captions])
        scores, each = self._name_scores(captions), list[float]()
        for name, score in list(self._scorers.items()):
            try:
                with _library_silenced():
                    total, parts = score(self._references, texts)
            except (subprocess.CalledProcessError, OSError, ValueError) as error:
                self.notes.append(f"{METRICS[name]} failed in Java: {one_line(error)[:100]}")
                del self._scorers[name]
                continue
            scores[name] = total[3] if name == "bleu4" else total
            if name == "cider":
                each = (100 * parts).tolist()
        return {n: round(100 * float(scores[n]), 2) if n in scores else None for n in METRICS}, each

    def _available_scorers(self) -> dict[str, Callable[[_Texts, _Texts], Any]]:
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
        from pycocoevalcap.meteor.meteor import Meteor
        from pycocoevalcap.rouge.rouge import Rouge
        from pycocoevalcap.spice.spice import Spice

        scorers = {"bleu4": Bleu(), "rougeL": Rouge(), "cider": Cider()}
        if self._java:
            scorers["meteor"] = Meteor()
            spice = find_spec("pycocoevalcap.spice")
            # Without these files, Spice() would fetch 400 MB unasked.
            if spice and any(Path(str(spice.origin)).parent.glob("lib/stanford-corenlp-*.jar")):
                scorers["spice"] = Spice()
            else:
                self.notes.append(
                    "SPICE needs Stanford CoreNLP: fetch it with "
                    "python -m pycocoevalcap.spice.get_stanford_models"
                )
        return {name: scorer.compute_score for name, scorer in scorers.items()}

    def _tokenized(self, texts: Sequence[Sequence[str]]) -> _Texts:
        if self._java:
            from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

            # It gives a line for each text, so no text may hold a line break of any kind.
            lines = [[{"caption": " ".join(text.split()) or "."} for text in one] for one in texts]
            with _library_silenced():
                tokenized: _Texts = PTBTokenizer().tokenize(dict(enumerate(lines)))
            return tokenized
        return {index: [" ".join(phrase(text)) for text in one] for index, one in enumerate(texts)}

    def _name_scores(self, captions: Sequence[str]) -> dict[str, float]:
        """Compare the gallery's people whom a caption names with those whom a reference does."""
        given = list(map(self._names_in, captions))
        right = sum(len(ours & theirs) for ours, theirs in zip(given, self._named, strict=True))
        totals = {"name_precision": given, "name_recall": self._named}
        sums = {name: np.sum(list(map(len, sets))) for name, sets in totals.items()}
        return {name: right / total for name, total in sums.items() if total}

    def _names_in(self, text: str) -> set[tuple[str, ...]]:
        """Find people by their whole name, or by a capitalised surname that no one else has."""
        words = phrase(text)
        runs = {words[index : index + n] for index in range(len(words)) for n in range(1, 7)}
        capitalised = {word.casefold() for word in split_words(text) if word[0].isupper()}
        namesakes = ([p for p in self._people if p[-1] == word] for word in capitalised)
        return runs & self._people | {people[0] for people in namesakes if len(people) == 1}


@contextmanager
def _library_silenced() -> Iterator[None]:
    """Hide the workings that pycocoevalcap and its Java programs print."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    sys.stdout.flush()
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        try:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
            yield
        finally:
            for stream, original in saved.items():
                os.dup2(original, stream)
                os.close(original)
