"""Holding transformers' `generate` to a rule about text, whatever the tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

CANDIDATES = 8  # of a step's likeliest tokens, about which the rule is asked
MORE_CANDIDATES = 256  # where it allows none of those
DEAD_END = -1e4  # the score of stopping where nothing is allowed, so that any other beam wins
LENGTH_PENALTY = 0.5  # At 1, beams add details, which are wrong more often than the rest.


class Rule(Protocol):
    """What an answer may say."""

    def allows(self, text: str) -> bool:
        """Tell whether an answer may begin so. Its last word may be unfinished."""

    def is_complete(self, text: str) -> bool:
        """Tell whether an answer must end here."""

    def accepts(self, text: str) -> bool:
        """Tell whether an answer can be used as it is."""


def best_answer(ranked: Sequence[str], rule: Rule) -> str:
    """Return the first answer that the rule accepts, or else the first."""
    return next(filter(rule.accepts, ranked), ranked[0])


@dataclass
class RuleFollower:
    """A logits processor that leaves each beam only the tokens that the rule allows.

    Scores are not normalised again, so a beam that wanted a forbidden word falls behind.
    """

    tokenizer: Any
    rule: Rule
    starts: Sequence[str]  # of each image's answer, which its prompt ends with
    ends: list[int]  # the tokens that end an answer
    _prompt_length: int | None = None  # Models differ in what `generate` keeps of a prompt.

    def __call__(self, tokens: Tensor, scores: Tensor) -> Tensor:
        if self._prompt_length is None:
            self._prompt_length = tokens.shape[1]
        beams = len(tokens) // len(self.starts)
        kept = torch.full_like(scores, -torch.inf)
        likeliest = scores.topk(min(MORE_CANDIDATES, scores.shape[1])).indices.tolist()
        answers = zip(tokens[:, self._prompt_length :].tolist(), self.texts(tokens), strict=True)
        for row, (written, text) in enumerate(answers):
            if self.rule.is_complete(text):
                kept[row, self.ends[0]] = 0
                continue
            start, candidates = self.starts[row // beams], likeliest[row]
            allowed = self._allowed(start, written, candidates[:CANDIDATES])
            allowed = allowed or self._allowed(start, written, candidates)
            if allowed:
                kept[row, allowed] = scores[row, allowed]
            else:
                kept[row, self.ends[0]] = DEAD_END
        return kept

    def texts(self, tokens: Tensor) -> list[str]:
        """Return each row's answer so far."""
        beams = len(tokens) // len(self.starts)
        written = self._decoded(tokens[:, self._prompt_length :].tolist())
        return [self.starts[row // beams] + text for row, text in enumerate(written)]

    def _allowed(self, start: str, written: list[int], candidates: list[int]) -> list[int]:
        texts = self._decoded([[*written, token] for token in candidates])
        return [
            token
            for token, text in zip(candidates, texts, strict=True)
            if self.rule.allows(start + text + ("." if token in self.ends else ""))
        ]

    def _decoded(self, rows: list[list[int]]) -> list[str]:
        return [self.tokenizer.decode(row, skip_special_tokens=True) for row in rows]
