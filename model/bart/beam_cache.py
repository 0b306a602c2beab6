"""The decoder's keys and values during beam search.

An article's beams are its queries. They share one copy of the source, and one list of the tokens
that any of them has produced; a mask shows each beam its own ancestors. So nothing is reordered
when beams change places.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from standfirst.model.bart.network import Bart
from standfirst.runtime.attention import scaled
from standfirst.runtime.source_attention import Source, source_for

_STEPS_BETWEEN_SWEEPS = 6


class BeamCache:
    """The cache for a CPU: no source is padded, and a finished article costs nothing more."""

    def __init__(self, bart: Bart, sources: Sequence[Tensor], beams: int, longest: int) -> None:
        self.bart, self.beams, self.position = bart, beams, -1
        self.sources: list[list[Source]] = []  # by layer, and then by article
        for layer in range(bart.config.decoder_layers):
            self.sources.append([])
            for source in sources:
                keys, values = bart.source_keys(layer, source)
                self.sources[layer].append(source_for(keys, values, beams))
        (_, heads, width), room = keys.shape, _room(0, beams)
        # For each layer: [keys and values, articles, heads, room for tokens, head width]
        self.generated = [keys.new_zeros(2, len(sources), heads, room, width) for _ in self.sources]
        # [articles, beams, room]: 0 for a beam's own tokens, and minus infinity for the rest
        self.ancestry = keys.new_full((len(sources), beams, room), -torch.inf)
        self.places = slice(0, 0)  # of this step's tokens

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        """Return the logits [articles * beams, vocabulary] after one more token a beam.

        `parents` [articles, beams] says which beam each token follows.
        """
        self.position += 1
        self.ancestry = self.ancestry.take_along_dim(parents[..., None], 1)
        used = self.places.stop
        if used + self.beams > self.ancestry.shape[2]:
            used = self._sweep()
        self.places = slice(used, used + self.beams)
        self.ancestry[..., self.places].diagonal(0, 1, 2).zero_()
        positions = torch.full_like(tokens.flatten(), self.position)
        return self.bart.logits(self.bart.decode(tokens.flatten(), positions, self))

    def keep(self, live: list[int]) -> None:
        self.sources = [[articles[index] for index in live] for articles in self.sources]
        self.ancestry = self.ancestry[live]
        for layer, generated in enumerate(self.generated):
            self.generated[layer] = generated.index_select(1, torch.tensor(live))

    def over_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = self.generated[layer]
        keys[:, :, self.places] = _by_article(k, self.beams)
        values[:, :, self.places] = _by_article(v, self.beams)
        scores = _by_article(scaled(q), self.beams) @ keys.mT
        return _by_beam(scores.add_(self.ancestry[:, None]).softmax(3) @ values)

    def over_source(self, layer: int, q: Tensor) -> Tensor:
        each = zip(self.sources[layer], scaled(q).split(self.beams), strict=True)
        return torch.cat([source(queries) for source, queries in each])

    def _sweep(self) -> int:
        """Drop the tokens that have no descendant, which are most. Return the places in use."""
        dead = self.ancestry.amax(1) != 0
        used = int((~dead).sum(1).max())
        living_first = dead.argsort(dim=1, stable=True)[:, :used]
        spare = 0, _room(used, self.beams) - used
        ancestry = self.ancestry.take_along_dim(living_first[:, None], 2)
        self.ancestry = F.pad(ancestry, spare, value=-torch.inf)
        *leading, room, width = self.generated[0].shape
        starts = room * torch.arange(math.prod(leading)).view(*leading, 1)
        rows = (starts + F.pad(living_first, spare)[:, None]).flatten()
        for layer, generated in enumerate(self.generated):
            kept = generated.view(-1, width).index_select(0, rows)
            self.generated[layer] = kept.view(*leading, -1, width)
        return used


class StaticBeamCache:
    """The cache for a GPU: no shape or address changes, so a step replays as one CUDA graph."""

    def __init__(self, bart: Bart, sources: Sequence[Tensor], beams: int, longest: int) -> None:
        self.bart, self.beams, self.steps = bart, beams, 0
        padded = pad_sequence(list(sources), batch_first=True)
        self.source = [
            [_by_article(x, padded.shape[1]) for x in bart.source_keys(layer, padded.flatten(0, 1))]
            for layer in range(bart.config.decoder_layers)
        ]
        like = self.source[0][0]  # [articles, heads, positions, head width]
        visible = [like.new_zeros(len(source)) for source in sources]
        self.source_mask = pad_sequence(visible, True, -torch.inf)[:, None, None]
        self.generated = like.new_zeros(
            len(self.source), 2, *like.shape[:2], longest * beams, like.shape[3]
        )
        self.ancestry = like.new_full((len(sources), beams, longest * beams), -torch.inf)
        self.slots = torch.arange(len(sources), device=bart.device)  # of the articles that go on
        self.tokens = self.slots.new_zeros(len(sources), beams)
        self.positions = torch.zeros_like(self.tokens.flatten())
        self.places = torch.arange(-beams, 0, device=bart.device)  # of this step's tokens
        self.graph: torch.cuda.CUDAGraph | None = None

    @staticmethod
    def bytes_per_article(bart: Bart, beams: int, longest: int, precision: str) -> int:
        """Return the memory that searching one article takes, at the longest source."""
        config = bart.config
        tokens = config.max_position_embeddings + beams * longest
        keys_and_values = 2 * config.decoder_layers * tokens * config.d_model
        # In fp32: the source and its padded copy, and the logits with their temporary copies.
        floats = 2 * config.max_position_embeddings * config.d_model + 4 * beams * config.vocab_size
        return int(keys_and_values * (2 if precision == "bf16" else 4) + 4 * floats)

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        inherited = self.ancestry[self.slots[:, None], parents]
        inherited[..., self.steps * self.beams :].diagonal(0, 1, 2).zero_()
        self.tokens[self.slots], self.ancestry[self.slots] = tokens, inherited
        self.positions.fill_(self.steps)
        self.places += self.beams
        self.steps += 1
        if self.steps == 2 and self.bart.device.type == "cuda":  # The first step has warmed up.
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.device(self.bart.device), torch.cuda.graph(self.graph):
                self._run()
        if self.graph:
            self.graph.replay()
        else:
            self._run()
        return self.logits.view(*self.tokens.shape, -1)[self.slots].flatten(0, 1)

    def keep(self, live: list[int]) -> None:
        self.slots = self.slots[live]

    def over_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = self.generated[layer]
        keys[:, :, self.places] = _by_article(k, self.beams)
        values[:, :, self.places] = _by_article(v, self.beams)
        return self._attend(q, keys, values, self.ancestry[:, None])

    def over_source(self, layer: int, q: Tensor) -> Tensor:
        keys, values = self.source[layer]
        return self._attend(q, keys, values, self.source_mask)

    def _attend(self, q: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        return _by_beam(
            F.scaled_dot_product_attention(_by_article(q, self.beams), keys, values, mask)
        )

    def _run(self) -> None:
        self.logits = self.bart.logits(self.bart.decode(self.tokens.view(-1), self.positions, self))


Cache = type[BeamCache] | type[StaticBeamCache]


def _room(live: int, beams: int) -> int:
    """Return the room for tokens, in few sizes, since each new one has its kernels made anew."""
    return (live + _STEPS_BETWEEN_SWEEPS * beams + 15) // 16 * 16


def _by_article(x: Tensor, rows: int) -> Tensor:
    """Reshape [articles * rows, heads, width] to [articles, heads, rows, width]."""
    return x.view(-1, rows, *x.shape[1:]).transpose(1, 2)


def _by_beam(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(0, 1)
