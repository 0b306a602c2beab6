"""Beam search under a rule about text, for the one best answer.

It ranks as transformers' `generate` does, and does less: the rule is asked only about tokens that
would win a place, and a beam ends as soon as it has fallen behind a finished answer.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor

from standfirst.model.alt_text.decoding import (
    CANDIDATES,
    DEAD_END,
    LENGTH_PENALTY,
    MORE_CANDIDATES,
    Rule,
    best_answer,
)

_CLOSING_TOKENS = 2  # that an unfinished sentence still needs: its stop, and the end


class Extension(NamedTuple):
    """One more token for the network to read."""

    image: int
    beam: int  # the place that it takes among its image's beams
    parent: int  # the place, a step before, of the beam that it continues
    token: int


class _Beam(NamedTuple):
    cost: float  # minus its log-probability. It comes first, since beams are ordered by it.
    parent: int
    tokens: tuple[int, ...]
    text: str


@dataclass
class _Answer:
    """One image's search."""

    start: str
    beams: list[_Beam]
    finished: list[tuple[float, str]] = field(default_factory=list)  # with penalised costs
    to_beat: float = float("inf")  # the least such cost of an answer that the rule accepts


@dataclass(frozen=True)
class Search:
    decode: Callable[[Sequence[int]], str]
    ends: Sequence[int]  # the tokens that end an answer
    rule: Rule
    beams: int
    most_tokens: int

    def __call__(
        self,
        step: Callable[[list[Extension]], Tensor],
        last_tokens: Sequence[int],
        starts: Sequence[str],
    ) -> list[str]:
        """Return each image's answer, which follows its prompt's last token and has its `start`.

        `step` gives the log-probabilities of the token after each extension.
        """
        answers = [_Answer(start, [_Beam(0.0, 0, (), start)]) for start in starts]
        extensions = [Extension(image, 0, 0, token) for image, token in enumerate(last_tokens)]
        while extensions:
            following = step(extensions)
            likeliest, row = _likeliest(following, CANDIDATES), 0
            for answer in answers:
                options = [
                    self._options(answer, place, likeliest[row + place], following, row + place)
                    for place in range(len(answer.beams))
                ]
                row += len(options)
                self._choose(answer, heapq.merge(*options))
            extensions = [
                Extension(image, place, beam.parent, beam.tokens[-1])
                for image, answer in enumerate(answers)
                for place, beam in enumerate(answer.beams)
            ]
        ranked = ([text for _, text in sorted(answer.finished)] for answer in answers)
        return [best_answer(texts, self.rule) for texts in ranked]

    def _options(
        self,
        answer: _Answer,
        place: int,
        likeliest: list[tuple[float, int]],
        following: Tensor,
        row: int,
    ) -> Iterator[_Beam]:
        """Yield a beam's continuations that the rule allows, the likeliest first."""
        beam = answer.beams[place]

        def allowed(candidates: list[tuple[float, int]]) -> Iterator[_Beam]:
            for score, token in candidates:
                tokens = (*beam.tokens, token)
                text = answer.start + self.decode(tokens)
                if self.rule.allows(f"{text}." if token in self.ends else text):
                    yield _Beam(beam.cost - score, place, tokens, text)

        options = allowed(likeliest)
        first = next(options, None)
        if first is None:
            options = allowed(_likeliest(following[row, None], MORE_CANDIDATES)[0])
            stuck = _Beam(beam.cost - DEAD_END, place, (*beam.tokens, self.ends[0]), beam.text)
            first = next(options, stuck)
        yield first
        yield from options

    def _choose(self, answer: _Answer, options: Iterator[_Beam]) -> None:
        """Give the places to the best options, and set aside those that are finished."""
        going, places = [], self.beams
        for rank, beam in enumerate(options):
            length = len(beam.tokens)
            has_ended = beam.tokens[-1] in self.ends
            if has_ended and rank >= self.beams:
                continue
            if has_ended or length == self.most_tokens:
                self._finish(answer, beam, length)
            elif self.rule.is_complete(beam.text):
                self._finish(answer, beam, length + 1)  # Its end is certain, and costs nothing.
            else:
                going.append(beam)
            if not has_ended or self.beams == 1:
                places -= 1
            if not places:
                break
        answer.beams = [
            beam
            for beam in going
            if _penalised(beam, len(beam.tokens) + _CLOSING_TOKENS) < answer.to_beat
        ]

    def _finish(self, answer: _Answer, beam: _Beam, length: int) -> None:
        cost, text = _penalised(beam, length), beam.text.strip()
        answer.finished.append((cost, text))
        if self.rule.accepts(text):
            answer.to_beat = min(answer.to_beat, cost)


def _penalised(beam: _Beam, length: int) -> float:
    return float(beam.cost / length**LENGTH_PENALTY)


def _likeliest(following: Tensor, count: int) -> list[list[tuple[float, int]]]:
    """List each row's likeliest tokens, each after its log-probability."""
    scores, tokens = following.topk(min(count, following.shape[1]))
    rows = zip(scores.tolist(), tokens.tolist(), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]
