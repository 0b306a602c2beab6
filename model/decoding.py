"""Beam search that gives the tokens of transformers' `generate`, with far less memory traffic."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from standfirst.model.bart import Bart

_IMPOSSIBLE = -1e9


@dataclass(frozen=True)
class Search:
    """Lengths count the decoder's start token, <s> and </s>, as in transformers."""

    beams: int
    max_length: int
    length_penalty: float
    no_repeat_ngram: int


class BeamCache:
    """Keys and values, [articles, heads, positions, head width], that never move between steps.

    An article's beams are its queries. They share one copy of the source, and one list of all
    the tokens that any of them has produced; a mask shows each beam its own ancestors.
    """

    def __init__(self, bart: Bart, sources: Sequence[Tensor], search: Search) -> None:
        self.beams, self.used, self.articles = search.beams, 0, len(sources)
        lengths = torch.tensor([len(source) for source in sources], device=bart.device)
        self.source, self.own = [], []
        for layer in range(bart.config.decoder_layers):
            pairs = zip(*(bart.source_keys(layer, source) for source in sources), strict=True)
            self.source.append([_padded(tensors) for tensors in pairs])
            keys = self.source[-1][0]
            shape = len(sources), keys.shape[1], search.max_length * search.beams, keys.shape[3]
            self.own.append([keys.new_empty(shape), keys.new_empty(shape)])
        beyond = torch.arange(keys.shape[2], device=bart.device) >= lengths[:, None]
        self.source_mask = keys.new_zeros(beyond.shape).masked_fill(beyond, -torch.inf)[
            :, None, None
        ]
        self.ancestry = keys.new_zeros(len(sources), 1, search.beams, 0)
        self.itself = keys.new_full((search.beams,) * 2, -torch.inf).fill_diagonal_(0)

    def advance(self, parents: Tensor) -> None:
        """Make room for one more token a beam; `parents` [articles, beams] says what it follows."""
        inherited = self.ancestry.take_along_dim(parents[:, None, :, None], 2)
        self.ancestry = torch.cat([inherited, self.itself.expand(self.articles, 1, -1, -1)], 3)
        self.used += self.beams

    def keep(self, live: list[int]) -> list[int]:
        """Move the last articles into the places of finished ones, and return the new order."""
        self.articles = len(live)
        movers = iter(at for at in live if at >= len(live))
        order = [at if at in live else next(movers) for at in range(len(live))]
        for place, at in enumerate(order):
            if place != at:
                for source, own in zip(self.source, self.own, strict=True):
                    for tensor in *source, *(t[:, :, : self.used] for t in own):
                        tensor[place] = tensor[at]
        self.source_mask, self.ancestry = self.source_mask[order], self.ancestry[order]
        return order

    def over_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = (tensor[: self.articles, :, : self.used] for tensor in self.own[layer])
        keys[:, :, -self.beams :], values[:, :, -self.beams :] = (
            self._by_article(k),
            self._by_article(v),
        )
        return self._attend(q, keys, values, self.ancestry)

    def over_source(self, layer: int, q: Tensor) -> Tensor:
        keys, values = (tensor[: self.articles] for tensor in self.source[layer])
        return self._attend(q, keys, values, self.source_mask)

    def _by_article(self, x: Tensor) -> Tensor:
        return x.view(self.articles, self.beams, *x.shape[1:]).transpose(1, 2)

    def _attend(self, q: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        attended = F.scaled_dot_product_attention(self._by_article(q), keys, values, mask)
        return attended.transpose(1, 2).flatten(0, 1)


def beam_search(
    bart: Bart, sources: Sequence[Tensor], min_lengths: Sequence[int], search: Search
) -> list[list[int]]:
    """The best tokens for each source. An article ends once `beams` hypotheses have finished."""
    device, beams, eos = bart.device, search.beams, bart.config.eos_token_id
    cache = BeamCache(bart, sources, search)
    articles = list(range(len(sources)))
    shortest = torch.tensor(min_lengths, device=device)
    tokens = torch.full((len(sources), beams, 1), bart.config.decoder_start_token_id, device=device)
    scores = torch.full((len(sources), beams), _IMPOSSIBLE, device=device)
    scores[:, 0] = 0
    parents = torch.zeros_like(tokens[..., 0])
    finished: list[list[tuple[float, list[int]]]] = [[] for _ in sources]
    for length in range(1, search.max_length):
        cache.advance(parents)
        last = tokens[..., -1].flatten()
        logits = bart.logits(bart.decode(last, torch.full_like(last, length - 1), cache))
        following = logits.log_softmax(-1).unflatten(0, scores.shape)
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
            order = cache.keep(live)
            articles = [articles[row] for row in order]
            tokens, scores, parents, shortest = (
                t[order] for t in (tokens, scores, parents, shortest)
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


def _padded(tensors: Sequence[Tensor]) -> Tensor:
    _, heads, width = tensors[0].shape
    padded = tensors[0].new_zeros(len(tensors), heads, max(map(len, tensors)), width)
    for row, tensor in zip(padded, tensors, strict=True):
        row[:, : len(tensor)] = tensor.transpose(0, 1)
    return padded
