"""M4C with Special Tokens. Equation numbers are the poster's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from standfirst.data.settings.captions import CaptionSettings
from standfirst.model.m4c.examples import Example, Scene
from standfirst.model.m4c.spelling import PHOC_SIZE
from standfirst.model.m4c.words import END, START, UNKNOWN
from standfirst.runtime.devices import on_device

_HEAD_WIDTH = 64
Past = list[tuple[Tensor, Tensor]]  # each layer's keys and values, [images, heads, positions, 64]


def _normed(features: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, width), nn.LayerNorm(width))


class SpecialTokenEmbedding(nn.Module):
    """Eq. 1: LN(W_1 x_v) + LN(W_2 x_t) + LN(W_3 x_s). Plain M4C has no third term.

    With `reading_order`, x_v also has the token's rank in its source, as a one-hot vector.
    """

    def __init__(
        self, features: int, spelling: int, sources: int, settings: CaptionSettings
    ) -> None:
        super().__init__()
        self.sources = sources
        self.ranks = settings.special_tokens if settings.reading_order else 0
        self.visual = _normed(features + 4 + self.ranks, settings.width)
        self.text = _normed(spelling, settings.width)
        self.source = _normed(sources, settings.width) if settings.model == "m4c+st" else None

    def forward(self, visual: Tensor, boxes: Tensor, spelling: Tensor, origins: Tensor) -> Tensor:
        ranks = origins[..., 1:] == torch.arange(self.ranks, device=origins.device)
        parts = [F.normalize(part, dim=-1) for part in spelling.tensor_split([-PHOC_SIZE], -1)]
        terms = [
            self.visual(torch.cat([visual, boxes, ranks], -1)),
            self.text(torch.cat(parts, -1)),
        ]
        if self.source:
            terms.append(self.source(torch.eye(self.sources).to(boxes)[origins[..., 0]]))
        return torch.stack(terms).sum(0)


class Layer(nn.Module):
    """BERT's layer. New positions attend to themselves and to the `past`, as the mask allows."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Tensor, past: tuple[Tensor, Tensor] | None, mask: Tensor
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        q, k, v = self.qkv(x).unflatten(2, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        if past:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        attended = F.scaled_dot_product_attention(q, k, v, mask[:, None])
        x = self.norms[0](x + self.dropout(self.out(attended.transpose(1, 2).flatten(2))))
        return self.norms[1](x + self.dropout(self.feed(x))), (k, v)


@dataclass
class Memory:
    """All that decoding needs of the inputs, which never attend to its steps."""

    past: Past  # of the inputs, and of the steps so far
    present: Tensor  # [images, inputs]: False for padding
    embeddings: Tensor  # [images, tokens, width]: what is fed back when a token is copied
    keys: Tensor  # the pointer's
    copyable: Tensor  # [images, tokens]


class M4C(nn.Module):
    centre: Tensor  # the mean visual feature, which would otherwise drown the differences

    def __init__(
        self, features: int, spelling: int, words: int, sources: int, settings: CaptionSettings
    ) -> None:
        super().__init__()
        width, self.settings = settings.width, settings
        self.register_buffer("centre", torch.zeros(features))
        self.objects, self.object_boxes = _normed(features, width), _normed(4, width)
        self.tokens = SpecialTokenEmbedding(features, spelling, sources, settings)
        self.layers = nn.ModuleList(Layer(width, settings.dropout) for _ in range(settings.layers))
        self.vocabulary = nn.Linear(width, words)  # Its rows are the words' embeddings too.
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.places = nn.Parameter(0.02 * torch.randn(settings.max_length, width))
        self.kinds = nn.Parameter(0.02 * torch.randn(2, width))  # a word, or a copied token
        self.word_norm, self.copy_norm, self.place_norm = (nn.LayerNorm(width) for _ in range(3))
        self.dropout = nn.Dropout(settings.dropout)

    def encode(self, scenes: Sequence[Scene]) -> Memory:
        def padded(name: str) -> Tensor:
            arrays = [getattr(scene, name) for scene in scenes]
            batch = np.zeros(
                (len(arrays), max(map(len, arrays)), arrays[0].shape[1]), arrays[0].dtype
            )
            for row, array in zip(batch, arrays, strict=True):
                row[: len(array)] = array
            return on_device(torch.from_numpy(batch), self.centre.device)

        objects, visual = (
            F.normalize(padded(name) - self.centre, dim=-1) for name in ("objects", "visual")
        )
        objects = self.objects(objects) + self.object_boxes(padded("object_boxes"))
        tokens = self.tokens(visual, padded("boxes"), padded("spelling"), padded("origins"))
        copyable = self._within([len(scene.texts) for scene in scenes])
        present = torch.cat([self._within([len(scene.objects) for scene in scenes]), copyable], 1)
        x, past = self._stack(torch.cat([objects, tokens], 1), None, present[:, None])
        return Memory(past, present, tokens, self.key(x[:, objects.shape[1] :]), copyable)

    def advance(self, memory: Memory, previous: Tensor) -> Tensor:
        """Return the states of further steps, given the answers [images, steps] before each."""
        done, steps = memory.past[0][0].shape[2] - memory.present.shape[1], previous.shape[1]
        copied = previous >= self.vocabulary.out_features
        x = self.word_norm(F.embedding(previous * ~copied, self.vocabulary.weight))
        if memory.copyable.numel():
            slots = (previous - self.vocabulary.out_features)[..., None].clamp_min(0)
            fed = self.copy_norm(memory.embeddings.take_along_dim(slots, 1))
            x = torch.where(copied[..., None], fed, x)
        x = x + self.place_norm(self.places[done : done + steps] + self.kinds[copied.long()])
        earlier = copied.new_ones(len(x), steps, done + steps).tril(done)
        mask = torch.cat([memory.present[:, None].expand(-1, steps, -1), earlier], 2)
        x, memory.past = self._stack(x, memory.past, mask)
        return x

    def scores(self, memory: Memory, states: Tensor) -> Tensor:
        """Return [z_m; z_st]: the vocabulary's scores, and then the bilinear pointer's."""
        pointer = self.query(states) @ memory.keys.mT / states.shape[2] ** 0.5
        pointer = pointer.masked_fill(~memory.copyable[:, None], -1e4)
        return torch.cat([self.vocabulary(states), pointer], 2).float()

    def caption_losses(self, examples: Sequence[Example]) -> Tensor:
        """Return each caption's binary cross-entropy, summed over classes and steps."""
        memory = self.encode([example.scene for example in examples])
        valid = self._within([len(example.targets) for example in examples])
        previous, right = np.full(valid.shape, START), []
        # In training, any one of a step's right answers is fed back.
        draws = (torch.rand(valid.shape) * self.training).tolist()
        for row, example in enumerate(examples):
            right += [
                (row, index, n) for index, answers in enumerate(example.targets) for n in answers
            ]
            for index, answers in enumerate(example.targets[:-1]):
                previous[row, index + 1] = answers[int(draws[row][index] * len(answers))]
        scores = self.scores(
            memory, self.advance(memory, torch.tensor(previous, device=valid.device))
        )
        # With few right answers, this form of it needs no matrix of targets.
        rows, steps, classes = torch.tensor(right, device=valid.device).unbind(1)
        all_wrong = (F.softplus(scores).sum(2) * valid).sum(1)
        return all_wrong.index_add(0, rows, -scores[rows, steps, classes])

    def choose(self, memory: Memory, states: Tensor, earlier: Tensor) -> Tensor:
        """Return the best answer [images, 1] after the `earlier` ones, by the last state."""
        scores = self.scores(memory, states[:, -1:])[:, 0]
        scores[:, [UNKNOWN, START]] = -torch.inf
        if earlier.shape[1] == 1:  # A caption has at least one word.
            scores[:, END] = -torch.inf
        if self.settings.reading_order:  # Then no token is copied twice, and no word is doubled.
            scores.scatter_(1, earlier[:, -1:], -torch.inf)
            scores.scatter_(1, earlier * (earlier >= self.vocabulary.out_features), -torch.inf)
        return scores.argmax(1, keepdim=True)

    def generate(self, scenes: Sequence[Scene]) -> list[list[int]]:
        """Decode greedily. Each step reuses the keys and values of all before it."""
        memory, finished = self.encode(scenes), dict[int, list[int]]()
        rows = torch.arange(len(scenes), device=self.centre.device)
        answers = torch.full_like(rows[:, None], START)
        for _ in range(self.settings.max_length):
            best = self.choose(memory, self.advance(memory, answers[:, -1:]), answers)
            answers = torch.cat([answers, best], 1)
            ended = best[:, 0] == END
            if ended.any():
                finished |= zip(rows[ended].tolist(), answers[ended, 1:-1].tolist(), strict=True)
                rows, answers, memory = rows[~ended], answers[~ended], _kept(memory, ~ended)
            if not len(rows):
                break
        finished |= zip(rows.tolist(), answers[:, 1:].tolist(), strict=True)
        return [finished[row] for row in range(len(scenes))]

    def _stack(self, x: Tensor, past: Past | None, mask: Tensor) -> tuple[Tensor, Past]:
        x, extended = self.dropout(x), []
        for number, layer in enumerate(self.layers):
            x, keys_and_values = layer(x, past[number] if past else None, mask)
            extended.append(keys_and_values)
        return x, extended

    def _within(self, lengths: list[int]) -> Tensor:
        return (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(self.centre.device)


def _kept(memory: Memory, rows: Tensor) -> Memory:
    past = [(keys[rows], values[rows]) for keys, values in memory.past]
    others = memory.present, memory.embeddings, memory.keys, memory.copyable
    return Memory(past, *(tensor[rows] for tensor in others))
