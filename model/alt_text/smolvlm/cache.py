"""The language model's keys and values for a batch of images.

An image's beams are its queries. They share one copy of the image and the question, and one list of
the tokens that any of them has written; a mask shows each beam its own ancestors. So nothing is
reordered when beams change places.
"""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from standfirst.model.alt_text.search import Extension
from standfirst.model.alt_text.smolvlm.language import LanguageModel

# Answers start at a multiple of it, so that an image's sums do not depend on its neighbours.
_ALIGNMENT = 32
_STEPS_BETWEEN_SWEEPS = 8
_ANY_SHAPE = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]  # cuDNN would plan for each one.


def read_openings(
    model: LanguageModel, embeddings: Tensor, before: Tensor | None = None
) -> list[Tensor]:
    """Read the openings [images, tokens, width] of prompts, which all questions share.

    Return each one's [layers, keys and values, heads, tokens, head width]. `before` is the same for
    the tokens that come before all of them.
    """
    images, count, _ = embeddings.shape
    start = 0 if before is None else before.shape[3]
    pairs = _blank(model, images, start + count)
    if before is not None:
        pairs[..., :start, :] = before[:, :, None]
    places = torch.arange(start, start + count, device=model.device)
    mask = pairs.new_full((count, start + count), -torch.inf).triu(start + 1)
    attend = partial(_attend, pairs, places, mask.expand(images, -1, -1), None)
    model.run(embeddings.flatten(0, 1), places.repeat(images), attend)
    return list(pairs.unbind(2))


class AnswerCache:
    """The cache for a CPU, where only living beams are computed and finished images leave."""

    def __init__(
        self,
        reader: LanguageModel,
        writer: LanguageModel,
        openings: Sequence[Tensor],
        questions: Sequence[list[int]],
        beams: int,
        steps: int,
    ) -> None:
        """`reader` reads the questions now, and `writer` takes the steps. It may be tuned."""
        self.model, self.beams = writer, beams
        opening, device = openings[0].shape[3], writer.device
        self.positions = torch.tensor([opening + len(ids) for ids in questions], device=device)
        self.used = _aligned(opening + max(map(len, questions)))
        self.pairs = _blank(writer, len(openings), self.used + self._room_for(steps))
        for image, pairs in enumerate(openings):
            self.pairs[:, :, image, :, :opening] = pairs
        columns = torch.arange(self.pairs.shape[4], device=device)
        self._read(reader, questions, columns, opening)
        # [images, beams, room]: 0 for what a beam sees, and minus infinity for the rest
        self.mask = self._mask(columns < self.positions[:, None, None]).repeat(1, beams, 1)
        self.images = list(range(len(openings)))  # the numbers of those that are left

    def step(self, extensions: Sequence[Extension]) -> Tensor:
        """Return the log-probabilities [extensions, vocabulary] of the token after each."""
        if self.used + self.beams > self.mask.shape[2]:
            self._sweep(sorted({extension.image for extension in extensions}))
        index_of = {image: index for index, image in enumerate(self.images)}
        firsts = [index_of[extension.image] * self.beams for extension in extensions]
        table = [
            (first + extension.beam, first + extension.parent, extension.token)
            for first, extension in zip(firsts, extensions, strict=True)
        ]
        rows, parents, tokens = torch.tensor(table, device=self.model.device).unbind(1)
        by_row = self.mask.flatten(0, 1)
        by_row[rows] = by_row[parents]
        self.mask[..., self.used :].diagonal(0, 1, 2).zero_()
        following = self._advance(rows, tokens)
        self.used += self.beams
        self.positions += 1
        return following

    def _room_for(self, steps: int) -> int:
        return min(steps, _STEPS_BETWEEN_SWEEPS) * self.beams

    def _advance(self, rows: Tensor, tokens: Tensor) -> Tensor:
        places = torch.arange(self.used, self.used + self.beams, device=rows.device)
        stream = self.model.embed(tokens)
        attend = partial(_attend, self.pairs, places, self.mask, rows)
        self.model.run(stream, self.positions[rows // self.beams], attend)
        return self.model.log_probabilities(stream)

    def _read(
        self, model: LanguageModel, questions: Sequence[list[int]], columns: Tensor, opening: int
    ) -> None:
        longest = max(map(len, questions))
        if not longest:
            return
        places = columns[opening : opening + longest]
        (rows,) = torch.where((places < self.positions[:, None]).flatten())
        mask = self._mask(columns <= places[:, None]).expand(len(questions), -1, -1)
        tokens = torch.tensor([token for ids in questions for token in ids], device=model.device)
        attend = partial(_attend, self.pairs, places, mask, rows)
        model.run(model.embed(tokens), places[rows % longest], attend)

    def _mask(self, visible: Tensor) -> Tensor:
        return torch.where(visible, 0, -torch.inf).to(self.pairs.dtype)

    def _sweep(self, living: list[int]) -> None:
        """Drop the images that have their answer, and make room for more steps."""
        kept = [self.images.index(image) for image in living]
        more = self._room_for(_STEPS_BETWEEN_SWEEPS)
        pairs = _blank(self.model, len(kept), self.used + more)
        for index, old_index in enumerate(kept):
            pairs[:, :, index, :, : self.used] = self.pairs[:, :, old_index]
        self.pairs, self.images, self.positions = pairs, living, self.positions[kept]
        self.mask = F.pad(self.mask[kept], (0, more), value=-torch.inf)


class StaticAnswerCache(AnswerCache):
    """The cache for a GPU: no shape or address changes, so a step replays as one CUDA graph."""

    _steps = 0
    _graph: torch.cuda.CUDAGraph | None = None

    def _room_for(self, steps: int) -> int:
        return _aligned(steps * self.beams)

    def _advance(self, rows: Tensor, tokens: Tensor) -> Tensor:
        device = self.model.device
        if not self._steps:
            self._tokens = tokens.new_zeros(len(self.images) * self.beams)
            self._places = torch.arange(self.used, self.used + self.beams, device=device)
        self._tokens[rows] = tokens
        self._steps += 1
        if self._steps == 2 and device.type == "cuda":  # The first step has warmed up.
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.device(device), torch.cuda.graph(self._graph):
                self._run()
        if self._graph:
            self._graph.replay()
        else:
            self._run()
        self._places += self.beams
        return self._following[rows]

    def _run(self) -> None:
        stream = self.model.embed(self._tokens)
        positions = self.positions[:, None].expand(-1, self.beams).flatten()
        self.model.run(
            stream, positions, partial(_attend, self.pairs, self._places, self.mask, None)
        )
        self._following = self.model.log_probabilities(stream)


def _blank(model: LanguageModel, images: int, room: int) -> Tensor:
    shape = model.depth, 2, images, model.key_heads, room, model.head_width
    return torch.zeros(shape, dtype=model.dtype, device=model.device)


def _aligned(columns: int) -> int:
    return columns + -columns % _ALIGNMENT


def _attend(
    pairs: Tensor, places: Tensor, mask: Tensor, rows: Tensor | None, layer: int, heads: Tensor
) -> Tensor:
    """Store new tokens' keys and values at `places`, and attend under [images, places, room].

    `rows` says which of all images' places have a token, if not all do.
    """
    images, count, _ = mask.shape
    if rows is not None:
        heads = heads.new_zeros(images * count, *heads.shape[1:]).index_copy_(0, rows, heads)
    key_heads, width = pairs.shape[3], pairs.shape[5]
    heads = heads.view(images, count, -1, width)
    new_pairs = heads[:, :, -2 * key_heads :].unflatten(2, (2, key_heads))
    pairs[layer].index_copy_(3, places, new_pairs.permute(2, 0, 3, 1, 4))
    keys, values = pairs[layer]
    # The heads that share a key are further queries of it: [images, key heads, group, count, width]
    queries = heads[:, :, : -2 * key_heads].unflatten(2, (key_heads, -1)).permute(0, 2, 3, 1, 4)
    attended = _attention(queries.flatten(2, 3), keys, values, mask).view(queries.shape)
    by_token = attended.permute(0, 3, 1, 2, 4).reshape(images * count, -1)
    return by_token if rows is None else by_token.index_select(0, rows)


def _attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Attend with groups of queries that each have the mask. On a CPU plain products are faster."""
    group = queries.shape[2] // mask.shape[1]
    if queries.is_cuda:
        whole_mask = mask.repeat(1, group, 1)[:, None]
        with sdpa_kernel(_ANY_SHAPE):
            return F.scaled_dot_product_attention(queries, keys, values, whole_mask).contiguous()
    scores: Tensor = (queries * queries.shape[3] ** -0.5) @ keys.mT
    scores.unflatten(2, (group, -1)).add_(mask[:, None, None])
    return scores.softmax(3) @ values
