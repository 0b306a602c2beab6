"""Our addition to EGMS: new layers that start where BART can already read them.

From random weights, the encoder needs several passes over a small corpus before it relates any
image to any word. So W_v starts as the ridge regression from an image's tokens to the word
embeddings of the summary that it illustrates, according to the teacher. And v_CLS starts from its
own image: otherwise only a position tells it which tokens are its own, and BART-base never learned
the late positions where the images stand.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from standfirst.model.egms.examples import Example
from standfirst.model.egms.network import EGMSLayers, ImageEmbedding

_RIDGE = 3.0  # against tokens of unit length
_SCORE_GAIN = 10.0  # The teacher's logits differ by tens, which a new layer is slow to reach.


@torch.no_grad()
def calibrate(guidance: EGMSLayers, words: Tensor, examples: Sequence[Example]) -> None:
    """Set the new layers from BART's embedding table `words` and a sample of training examples."""
    word_length = (words - words.mean(0)).norm(dim=1).mean()
    entities = guidance.entities
    if (lengths := entities.table.weight.norm(dim=1)).any():
        entities.scale.fill_(lengths.mean())
    entities.projection.weight.normal_(std=float(word_length) / words.shape[1] ** 0.5)
    guidance.images.hint.fill_(1)
    for scorer in guidance.text_scorer, guidance.entity_scorer:
        scorer.gain.fill_(_SCORE_GAIN)
    if illustrated := [example for example in examples if example.teacher]:
        _align(guidance.images, words, illustrated, word_length)


def _align(images: ImageEmbedding, words: Tensor, examples: list[Example], length: Tensor) -> None:
    best = np.stack([example.images[np.argmax(example.teacher)] for example in examples])
    visual = torch.from_numpy(best).float()
    if len(visual) < 2 or not (spread := (visual - visual.mean(0)).norm(dim=2).mean(0)).all():
        return
    images.mean.copy_(visual.mean(0))
    images.scale.copy_(spread[:, None])
    x = ((visual - images.mean) / images.scale).flatten(0, 1)
    y = _topics(words, [example.target for example in examples]).repeat_interleave(
        visual.shape[1], 0
    )
    weight = torch.linalg.solve(x.T @ x + _RIDGE * torch.eye(x.shape[1]), x.T @ y).T
    if reach := (x @ weight.T).norm(dim=1).mean():
        images.projection.weight.copy_(weight * length / reach)


def _topics(words: Tensor, texts: list[list[int]]) -> Tensor:
    """Return what sets each text apart: its word embeddings, weighted by rarity, less the mean."""
    frequency = Counter(token for text in texts for token in set(text))
    centre, topics = words.mean(0), []
    for text in texts:
        rarity = torch.tensor([len(texts) / frequency[token] for token in text]).log()
        topics.append(rarity @ (words[text] - centre))
    unit = F.normalize(torch.stack(topics), dim=1)
    return unit - unit.mean(0)
