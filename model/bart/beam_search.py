"""Beam search that gives the tokens of transformers' `generate`, with far less memory traffic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from standfirst.model.bart.beam_cache import Cache
from standfirst.model.bart.network import Bart
from standfirst.runtime.streams import stop_if_abandoned

_IMPOSSIBLE = -1e9
_OPENING_TOKENS = 2
_BLOCK = 128  # tokens of the vocabulary


@dataclass(frozen=True)
class Search:
    """Lengths count the decoder's start token, <s> and </s>, as in transformers."""

    beams: int
    max_length: int
    length_penalty: float
    no_repeat_ngram: int


def forces_bos(config: Any) -> bool:
    """Tell whether this BART's summaries open with <s>, in training and in generation alike."""
    return bool(getattr(config, "forces_bos", True))


def beam_search(
    bart: Bart,
    sources: Sequence[Tensor],
    min_lengths: Sequence[int],
    search: Search,
    kind: Cache,
) -> list[list[int]]:
    """Return the best tokens for each source."""
    return [beams[0] for beams in finished_beams(bart, sources, min_lengths, search, kind)]


def finished_beams(
    bart: Bart,
    sources: Sequence[Tensor],
    min_lengths: Sequence[int],
    search: Search,
    kind: Cache,
) -> list[list[list[int]]]:
    """Return each source's hypotheses, the best first. An article ends once it has `beams`."""
    return _search(bart, sources, min_lengths, search, kind, competing=search.max_length)


def diverse_beams(
    bart: Bart,
    sources: Sequence[Tensor],
    min_lengths: Sequence[int],
    search: Search,
    kind: Cache,
) -> list[list[list[int]]]:
    """Return hypotheses that each go on greedily from one of the likeliest openings.

    Ordinary beams differ only in their last words. These cost the same, and offer a choice.
    """
    competing = forces_bos(bart.config) + _OPENING_TOKENS
    return _search(bart, sources, min_lengths, search, kind, competing)


def _search(
    bart: Bart,
    sources: Sequence[Tensor],
    min_lengths: Sequence[int],
    search: Search,
    kind: Cache,
    competing: int,
) -> list[list[list[int]]]:
    """Search with beams that compete for the first `competing` tokens, and then go on alone."""
    device, beams = bart.device, search.beams
    cache = kind(bart, sources, search.beams, search.max_length)
    articles = list(range(len(sources)))
    shortest = torch.tensor(min_lengths, device=device)
    tokens = torch.full((len(sources), beams, 1), bart.config.decoder_start_token_id, device=device)
    scores = torch.full((len(sources), beams), _IMPOSSIBLE, device=device)
    scores[:, 0] = 0
    parents = torch.zeros_like(tokens[..., 0])
    finished: list[list[tuple[float, list[int]]]] = [[] for _ in sources]
    for length in range(1, search.max_length):
        stop_if_abandoned()
        following = cache.step(tokens[..., -1], parents).unflatten(0, scores.shape)
        torch.log_softmax(following, 2, out=following)
        _constrain(following, tokens, shortest, search, bart.config)
        scores, parents, chosen = _extend(following, scores, compete=length <= competing)
        tokens = torch.cat([tokens.take_along_dim(parents[..., None], 1), chosen[..., None]], 2)
        ended = chosen == bart.config.eos_token_id
        for row, rank in (ended & (scores > _IMPOSSIBLE / 2))[:, :beams].nonzero().tolist():
            score = float(scores[row, rank]) / length**search.length_penalty
            finished[articles[row]].append((score, tokens[row, rank].tolist()))
        scores, going = (scores + ended * _IMPOSSIBLE).topk(beams)
        tokens, parents = tokens.take_along_dim(going[..., None], 1), parents.gather(1, going)
        live = [row for row, article in enumerate(articles) if len(finished[article]) < beams]
        if not live:
            break
        if len(live) < len(articles):
            cache.keep(live)
            articles = [articles[row] for row in live]
            tokens, scores = tokens[live], scores[live]
            parents, shortest = parents[live], shortest[live]
    ranked = (sorted(hypotheses, key=lambda found: -found[0]) for hypotheses in finished)
    return [[found for _, found in hypotheses] for hypotheses in ranked]


def _extend(following: Tensor, scores: Tensor, compete: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Return the best extensions' scores, the beams that they extend, and their tokens."""
    _, beams, vocabulary = following.shape
    if not compete:
        best, chosen = (found[..., 0] for found in _top(following, 1))
        return scores + best, torch.arange(beams, device=chosen.device).expand_as(chosen), chosen
    # Twice the beams, so that enough go on even if each beam's best token ends it.
    best, tokens = _top(following, min(2 * beams, vocabulary))
    scores, choices = (best + scores[..., None]).flatten(1).topk(2 * beams)
    return scores, choices // best.shape[2], tokens.flatten(1).gather(1, choices)


def _top(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return `topk` of the last axis, searching only the blocks that have the highest maxima."""
    width = values.shape[2]
    blocks = width // _BLOCK
    if blocks <= count:
        return values.topk(count)
    maxima = values[..., : blocks * _BLOCK].unflatten(2, (blocks, _BLOCK)).amax(3)
    starts = _BLOCK * maxima.topk(count).indices
    inside = (starts[..., None] + torch.arange(_BLOCK, device=values.device)).flatten(2)
    rest = torch.arange(blocks * _BLOCK, width, device=values.device)
    places = torch.cat([inside, rest.expand(*values.shape[:2], -1)], 2)
    best, found = values.gather(2, places).topk(count)
    return best, places.gather(2, found)


def _constrain(
    following: Tensor, tokens: Tensor, shortest: Tensor, search: Search, config: Any
) -> None:
    """Rule out tokens in `following`, the log-probabilities [articles, beams, vocabulary]."""
    length, n = tokens.shape[2], search.no_repeat_ngram
    if length == 1 and forces_bos(config):
        following.fill_(-torch.inf)[..., config.bos_token_id] = 0
        return
    if length == search.max_length - 1:
        following.fill_(-torch.inf)[..., config.eos_token_id] = 0
        return
    if 0 < n <= length:
        grams = tokens.unfold(2, n, 1)
        repeats = (grams[..., :-1] == tokens[:, :, None, length - n + 1 :]).all(-1)
        following.scatter_add_(2, grams[..., -1], torch.where(repeats, -torch.inf, 0.0))
    following[..., config.eos_token_id].masked_fill_((length < shortest)[:, None], -torch.inf)
