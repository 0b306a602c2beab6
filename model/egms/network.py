"""EGMS: entity-guided multimodal summarization. Equation numbers are those of its section 4."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from standfirst.data.relevance import ImageRelevance
from standfirst.data.samples import Shards
from standfirst.model.bart.beam_search import forces_bos
from standfirst.model.bart.network import Bart, TeacherForced
from standfirst.model.egms.examples import SEPARATOR, Example
from standfirst.runtime.devices import on_device

# Which encoder's image states are used: Eq. 6 with the gate's weight, with 1, or with 0.
ImageSource = Literal["both", "text-image", "entity-image", "none"]


class ImageEmbedding(nn.Module):
    """Eq. 2: e_v = [v_CLS, W_v v] + e_intra-pos.

    The buffers are our additions, which change nothing until calibration sets them: `mean` and
    `scale` standardise v, and `hint` adds the image's mean token to v_CLS.
    """

    hint: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, tokens: int, features: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(features, width, bias=False)
        self.cls = nn.Parameter(0.02 * torch.randn(width))
        self.intra_positions = nn.Parameter(0.02 * torch.randn(tokens + 1, width))
        self.register_buffer("mean", torch.zeros(tokens, features))
        self.register_buffer("scale", torch.ones(tokens, 1))
        self.register_buffer("hint", torch.zeros(()))

    def forward(self, visual: Tensor) -> Tensor:  # [images, tokens, features]
        projected = self.projection((visual.float() - self.mean) / self.scale)
        cls = self.cls + self.hint * projected.mean(1, keepdim=True)
        return torch.cat([cls, projected], 1) + self.intra_positions


class EntityEmbedding(nn.Module):
    """Eq. 3: e_e = W_e2 W_e1 [k_CLS, k_1, ...], where W_e1 starts as the TransE vectors."""

    scale: Tensor

    def __init__(self, vectors: Tensor, width: int) -> None:
        super().__init__()
        # Sparse gradients: a step touches the rows that it saw, however large the graph.
        self.table = nn.Embedding.from_pretrained(vectors, freeze=False, sparse=True)
        self.cls = nn.Parameter(torch.randn(vectors.shape[1]) / vectors.shape[1] ** 0.5)
        self.projection = nn.Linear(vectors.shape[1], width, bias=False)
        self.register_buffer("scale", torch.ones(()))

    def forward(self, entities: Tensor) -> Tensor:
        named = entities != SEPARATOR
        vectors = self.cls.repeat(len(entities), 1)
        vectors[named] = self.table(entities[named]) / self.scale
        projected: Tensor = self.projection(vectors)
        return projected


class StageTokenEmbedding(nn.Module):
    """Our addition: the vectors of a stage in `model.tokens`, projected as Eq. 2 projects v."""

    def __init__(self, tokens: int, features: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(features, width, bias=False)
        self.positions = nn.Parameter(0.02 * torch.randn(tokens, width))

    def forward(self, vectors: NDArray[Any]) -> Tensor:  # [..., tokens, features]
        given = torch.tensor(vectors, dtype=torch.float32, device=self.positions.device)
        embedded: Tensor = self.projection(given) + self.positions
        return embedded


class GatedImageFusion(nn.Module):
    """Eq. 4 and 5: the weight w_te that Eq. 6 and 10 give to the text-image encoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1)
        )

    def forward(self, text: Tensor, entities: Tensor) -> Tensor:
        return torch.sigmoid(self.layers(torch.cat([text.mean(0), entities.mean(0)])).float())


class ImageScorer(nn.Module):
    """Eq. 9: an image's score from the state of its v_CLS. `gain` scales the last layer."""

    gain: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        self.register_buffer("gain", torch.ones(()))

    def forward(self, images: Tensor) -> Tensor:  # [images, 1 + tokens, width]
        scores: Tensor = self.layers(images[:, 0]).float()[:, 0] * self.gain
        return scores


@dataclass(frozen=True)
class TokenShapes:
    """The number and width of the tokens that the stages give."""

    visual: tuple[int, int]
    of_images: dict[str, tuple[int, int]] = field(default_factory=dict)  # by further stage
    of_articles: dict[str, tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def of_shards(cls, shards: Shards) -> "TokenShapes":
        return cls(
            shards.visual_shape(),
            {name: rows.shape("tokens") for name, rows in shards.image_tokens.items()},
            {name: rows.shape("tokens") for name, rows in shards.article_tokens.items()},
        )

    @classmethod
    def of_weights(cls, weights: dict[str, Tensor]) -> "TokenShapes":
        """Read them off the saved state of `EGMSLayers`."""

        def shapes(group: str) -> dict[str, tuple[int, int]]:
            stages = {name.split(".")[1] for name in weights if name.startswith(f"{group}.")}
            return {
                stage: (
                    len(weights[f"{group}.{stage}.positions"]),
                    weights[f"{group}.{stage}.projection.weight"].shape[1],
                )
                for stage in stages
            }

        tokens, features = weights["images.mean"].shape
        return cls((tokens, features), shapes("image_tokens"), shapes("article_tokens"))

    @property
    def positions_per_image(self) -> int:
        return 1 + self.visual[0] + sum(tokens for tokens, _ in self.of_images.values())


class EGMSLayers(nn.Module):
    """All that EGMS adds to BART."""

    def __init__(self, shapes: TokenShapes, entity_vectors: Tensor, width: int) -> None:
        super().__init__()
        self.shapes = shapes
        self.images = ImageEmbedding(*shapes.visual, width)
        self.entities = EntityEmbedding(entity_vectors, width)
        self.gate = GatedImageFusion(width)
        self.text_scorer = ImageScorer(width)
        self.entity_scorer = ImageScorer(width)
        self.image_tokens = _stage_embeddings(shapes.of_images, width)
        self.article_tokens = _stage_embeddings(shapes.of_articles, width)


def _stage_embeddings(shapes: dict[str, tuple[int, int]], width: int) -> nn.ModuleDict:
    return nn.ModuleDict(
        {name: StageTokenEmbedding(*shapes[name], width) for name in sorted(shapes)}
    )


def _followed_by(embedded: Tensor, stages: nn.ModuleDict, example: Example) -> Tensor:
    """Append these stages' tokens to a text [tokens, width] or images [images, tokens, width]."""
    further = [embed(example.stage_tokens[name]) for name, embed in stages.items()]
    return torch.cat([embedded, *further], -2) if further else embedded


@dataclass(frozen=True)
class Encoded:
    source: Tensor  # Eq. 7: [text and image positions, width]
    scores: Tensor  # Eq. 10: [images]


class EGMS(nn.Module):
    """Without `guidance`, or for an article with no image, this is BART."""

    def __init__(self, bart: Bart, guidance: EGMSLayers | None, max_images: int) -> None:
        super().__init__()
        self.bart = bart
        self.guidance = guidance
        per_image = guidance.shapes.positions_per_image if guidance else 0
        self.image_start: int = bart.config.max_position_embeddings - max_images * per_image
        self.forced_tokens = int(forces_bos(bart.config))  # at the start of every summary

    def encode(self, examples: Sequence[Example], use: ImageSource) -> list[Encoded]:
        """Encode by Eq. 2 and 3. The two encoders share their weights, so one pass runs both."""
        texts = self._each(self.bart.embed, [example.text for example in examples])
        if self.guidance and use != "none":
            stages = self.guidance.article_tokens
            pairs = zip(texts, examples, strict=True)
            texts = [_followed_by(text, stages, example) for text, example in pairs]
        shown = [
            index for index, example in enumerate(examples) if len(example.images) and use != "none"
        ]
        images, entities = self._embed_guidance([examples[index] for index in shown], use)
        images_of = dict(zip(shown, images, strict=True))
        sequences = [(text, images_of.get(index)) for index, text in enumerate(texts)]
        sequences += [
            (embedded, self._with_relevances(images_of[index], examples[index].relevances))
            for index, embedded in zip(shown, entities, strict=False)
        ]
        states = self._run_encoder(sequences)
        entity_states = dict(zip(shown, states[len(examples) :], strict=False))
        return [
            self._fuse(*states[index], entity_states.get(index), use)
            for index in range(len(examples))
        ]

    def target_logits(self, encoded: Sequence[Encoded], targets: Sequence[list[int]]) -> Tensor:
        """Return the logits of Eq. 8 for each target token but an <s> that generation forces."""
        start = self.bart.config.decoder_start_token_id
        lengths = [len(target) for target in targets]
        sources = [article.source for article in encoded]
        attention = TeacherForced(self.bart, lengths, torch.cat(sources), list(map(len, sources)))
        ids = self._tensor([token for target in targets for token in (start, *target[:-1])])
        positions = self._tensor([position for length in lengths for position in range(length)])
        states = self.bart.decode(ids, positions, attention)
        return self.bart.logits(states[positions >= self.forced_tokens])

    def summary_loss(self, encoded: Sequence[Encoded], targets: Sequence[list[int]]) -> Tensor:
        """Return the loss of Eq. 8 and 15, summed over tokens."""
        learned = (target[self.forced_tokens :] for target in targets)
        labels = self._tensor([token for target in learned for token in target])
        return F.cross_entropy(self.target_logits(encoded, targets), labels, reduction="sum")

    def _embed_guidance(
        self, examples: list[Example], use: ImageSource
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        if not examples:
            return [], []
        assert self.guidance is not None
        visual = torch.from_numpy(np.concatenate([example.images for example in examples]))
        embedded = self.guidance.images(on_device(visual, self.bart.device))
        by_article = embedded.split([len(example.images) for example in examples])
        images = [
            _followed_by(article_images, self.guidance.image_tokens, example)
            for article_images, example in zip(by_article, examples, strict=True)
        ]
        if use == "text-image":
            return images, []
        return images, self._each(
            self.guidance.entities, [example.entities for example in examples]
        )

    def _with_relevances(self, images: Tensor, relevances: Sequence[ImageRelevance]) -> Tensor:
        """Add to an image's v_CLS the entities that are seen in it, and k_CLS as far as the story
        is about them. This is our addition to the entity-image encoder."""
        if not any(seen.entities or seen.in_story for seen in relevances):
            return images
        assert self.guidance is not None
        embedded = self._each(
            self.guidance.entities, [[SEPARATOR, *s.entities] for s in relevances]
        )
        gains = [
            2 * seen.in_story * rows[0] + rows[1:].sum(0) / max(len(seen.entities), 1) ** 0.5
            for seen, rows in zip(relevances, embedded, strict=True)
        ]
        return torch.cat([images[:, :1] + torch.stack(gains)[:, None], images[:, 1:]], 1)

    def _run_encoder(
        self, sequences: list[tuple[Tensor, Tensor | None]]
    ) -> list[tuple[Tensor, Tensor | None]]:
        """Encode words or entities [n, width], each with any images [images, 1 + tokens, width]."""
        pieces, positions, lengths = [], list[int](), []
        for words, images in sequences:
            shown = words[:0] if images is None else images.flatten(0, 1)
            pieces += [words.float(), shown.float()]
            positions += [
                *range(len(words)),
                *range(self.image_start, self.image_start + len(shown)),
            ]
            lengths.append(len(words) + len(shown))
        states = self.bart.encode(torch.cat(pieces), self._tensor(positions), lengths)
        split = states.split(list(map(len, pieces)))
        return [
            (split[2 * index], None if images is None else split[2 * index + 1].view(images.shape))
            for index, (_, images) in enumerate(sequences)
        ]

    def _fuse(
        self,
        text: Tensor,
        images: Tensor | None,
        entity_pass: tuple[Tensor, Tensor | None] | None,
        use: ImageSource,
    ) -> Encoded:
        if images is None or self.guidance is None:
            return Encoded(text, text.new_zeros(0))
        scores = self.guidance.text_scorer(images)
        if entity_pass:
            entities, entity_images = entity_pass
            assert entity_images is not None
            weight = self.guidance.gate(text, entities) if use == "both" else 0
            entity_scores = self.guidance.entity_scorer(entity_images)
            scores = weight * scores + (1 - weight) * entity_scores  # Eq. 10
            images = weight * images + (1 - weight) * entity_images  # Eq. 6
        return Encoded(torch.cat([text, images.flatten(0, 1)]), scores)

    def _each(
        self, embed: Callable[[Tensor], Tensor], sequences: list[list[int]]
    ) -> Sequence[Tensor]:
        flat = self._tensor([number for sequence in sequences for number in sequence])
        pieces: Sequence[Tensor] = embed(flat).split(list(map(len, sequences)))
        return pieces

    def _tensor(self, numbers: list[int]) -> Tensor:
        return on_device(torch.tensor(numbers), self.bart.device)


def selection_loss(student: Tensor, teacher: Tensor, temperature: float, direction: str) -> Tensor:
    """Return Eq. 12 to 14 for an article: KL(student ‖ teacher), or the official code's reverse."""
    p, q = (F.log_softmax(scores / temperature, 0) for scores in (student, teacher))
    first, second = (p, q) if direction == "student-teacher" else (q, p)
    return (first.exp() * (first - second)).sum()
