"""Beam search that gives the tokens of transformers' `generate`, with far less memory traffic."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from standfirst.model.bart.beam_cache import Cache
from standfirst.model.bart.network import Bart
from standfirst.runtime.streams import stop_if_abandoned

_IMPOSSIBLE = -1e9


@dataclass(frozen=True)
class Search:
    """Lengths count the decoder's start token, <s> and </s>, as in transformers."""

    beams: int
    max_length: int
    length_penalty: float
    no_repeat_ngram: int


def beam_search(
    bart: Bart,
    sources: Sequence[Tensor],
    min_lengths: Sequence[int],
    search: Search,
    kind: Cache,
) -> list[list[int]]:
    """The best tokens for each source. An article ends once `beams` hypotheses have finished."""
    device, beams, eos = bart.device, search.beams, bart.config.eos_token_id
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
        _constrain(following, tokens, shortest, search, bart.config.bos_token_id, eos)
        # Twice the beams, so that enough go on even if each beam's best token ends it.
        scores, choices = following.add_(scores[..., None]).flatten(1).topk(2 * beams)
        parents, chosen = choices // following.shape[2], choices % following.shape[2]
        tokens = torch.cat([tokens.take_along_dim(parents[..., None], 1), chosen[..., None]], 2)
        ended = chosen == eos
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
            tokens, scores, parents, shortest = (
                t[live] for t in (tokens, scores, parents, shortest)
            )
    return [max(hypotheses, key=lambda found: found[0])[1] for hypotheses in finished]


def _constrain(
    following: Tensor, tokens: Tensor, shortest: Tensor, search: Search, bos: int, eos: int
) -> None:
    """Rule out tokens in `following`, the log-probabilities [articles, beams, vocabulary]."""
    length, n = tokens.shape[2], search.no_repeat_ngram
    if length in (1, search.max_length - 1):
        following.fill_(-torch.inf)[..., bos if length == 1 else eos] = 0
        return
    if 0 < n <= length:
        grams = tokens.unfold(2, n, 1)
        repeats = (grams[..., :-1] == tokens[:, :, None, length - n + 1 :]).all(-1)
        following.scatter_add_(2, grams[..., -1], torch.where(repeats, -torch.inf, 0.0))
    following[..., eos].masked_fill_((length < shortest)[:, None], -torch.inf)
