"""Inference: summaries and image scores for samples."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from standfirst.data.recipe import Recipe
from standfirst.data.samples import Sample
from standfirst.data.settings.decoding import DecodeSettings
from standfirst.model.bart.beam_cache import BeamCache, Cache, StaticBeamCache
from standfirst.model.bart.beam_search import Search, beam_search
from standfirst.model.batching import within_budget
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.egms.examples import Example
from standfirst.model.egms.network import Encoded
from standfirst.model.egms.text_model import TextModel
from standfirst.model.interfaces import GeneratedSummary
from standfirst.runtime.devices import best_device
from standfirst.runtime.precision import autocast, choose_precision, quantize_linears
from standfirst.runtime.streams import in_streams, stop_if_abandoned, stream_count

_NEWS_LENGTHS = 56, 142  # BART's for CNN/DailyMail, and EGMS's
_STEPWISE = r"lm_head|decoder(?!.*encoder_attn\.[kv]_proj)"  # layers that see a token a beam


class EGMSSummarizer:
    """A text model, frozen in the fastest precision, that writes summaries and scores images."""

    def __init__(self, recipe: Recipe, checkpoint: Checkpoint | None) -> None:
        model = TextModel.load(checkpoint) if checkpoint else TextModel.pretrained(recipe)
        trained = checkpoint.info.recipe if checkpoint else recipe
        self.examples = model.example_maker(trained.model)
        self.scores_images = trained.train.alpha > 0
        self.settings: DecodeSettings = recipe.decode
        shortest, longest = (checkpoint and checkpoint.info.summary_lengths) or _NEWS_LENGTHS
        self.lengths = shortest, max(longest, _NEWS_LENGTHS[1])  # A tight limit cuts sentences.
        self.device = best_device()
        self.precision = choose_precision(recipe.decode.precision, self.device, "int8", "bf16")
        self.egms = model.egms.to(self.device).eval()
        bart = self.egms.bart
        quantize_linears(bart, self.precision, narrow=_STEPWISE, gains=bart.feed_forward_gains())

    def __call__(self, samples: Sequence[Sample]) -> Iterator[dict[int, GeneratedSummary]]:
        """Results by the sample's index, a batch at a time."""
        examples = self.examples(samples)
        order = sorted(range(len(samples)), key=lambda index: -examples[index].size)
        size = self.settings.batch_size
        size = size if size != "auto" else 24 if self.device.type == "cpu" else 64
        count = min(len(order), stream_count(self.device) * math.ceil(len(order) / size))
        if self.device.type == "cpu":  # It pads nothing, and its streams should end together.
            places = [order[start::count] for start in range(count)]
        else:
            places = [batch.tolist() for batch in np.array_split(order, count)]
        batches = [[examples[index] for index in batch] for batch in places]
        for number, results in in_streams(self._generate, batches, self.device):
            yield dict(zip(places[number], results, strict=True))

    def image_scores(self, samples: Sequence[Sample]) -> Iterator[list[float]]:
        """Eq. 10 alone, with no summary."""
        return (article.scores.tolist() for article in self._encoded(self.examples(samples)))

    @torch.inference_mode()
    def _encoded(self, examples: list[Example]) -> Iterator[Encoded]:
        # A CPU is quickest while the activations fit its cache.
        for group in within_budget(examples, 1024 if self.device.type == "cpu" else 16_384):
            with autocast(self.precision, self.device):
                encoded = self.egms.encode(group, self.examples.settings.images)
            stop_if_abandoned()
            yield from encoded

    @torch.inference_mode()
    def _generate(self, examples: list[Example]) -> list[GeneratedSummary]:
        settings, encoded = self.settings, list(self._encoded(examples))
        longest = self.lengths[1] if settings.max_length == "auto" else settings.max_length
        search = Search(
            settings.beams,
            min(longest, self.examples.positions),
            settings.length_penalty,
            settings.no_repeat_ngram,
        )
        with autocast(self.precision, self.device):
            kind: Cache = BeamCache if self.device.type == "cpu" else StaticBeamCache
            worded = [index for index, example in enumerate(examples) if len(example.text) > 2]
            sources = [encoded[index].source for index in worded]
            shortest = [self._min_length(examples[index]) for index in worded]
            tokens = beam_search(self.egms.bart, sources, shortest, search, kind) if worded else []
        summaries = dict(zip(worded, self.examples.tokenizer.decode_batch(tokens), strict=True))
        return [
            GeneratedSummary(
                summaries.get(index, "").strip(),
                article.scores.tolist() if self.scores_images else [],
            )
            for index, article in enumerate(encoded)
        ]

    def _min_length(self, example: Example) -> int:
        if self.settings.min_length != "auto":
            return self.settings.min_length
        # Forced to outlast a short article, the model makes things up.
        return min(self.lengths[0], len(example.text) // 3)
