"""Inference: summaries and image scores for samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from standfirst.data.recipe import Recipe
from standfirst.data.samples import Sample
from standfirst.model.bart.beam_cache import BeamCache, Cache, StaticBeamCache
from standfirst.model.bart.beam_search import Search, diverse_beams, finished_beams
from standfirst.model.bart.frozen import load_frozen_bart
from standfirst.model.bart.reading import read_sentences
from standfirst.model.batching import within_budget
from standfirst.model.checkpoint import Checkpoint
from standfirst.model.decoding import Limits
from standfirst.model.editing.drafts import Draft
from standfirst.model.editing.editor import Edited, Editor, edits, window_note
from standfirst.model.editing.story import Story
from standfirst.model.egms.examples import Example
from standfirst.model.egms.network import Encoded
from standfirst.model.egms.text_model import TextModel
from standfirst.model.interfaces import GeneratedSummary
from standfirst.runtime.devices import batch_that_fits, best_device, if_out_of_memory
from standfirst.runtime.precision import autocast, choose_precision
from standfirst.runtime.streams import in_streams, stop_if_abandoned, stream_count

_LONGEST_SUMMARY = 142  # tokens, for a tuned model: a tighter limit would cut its sentences
_EACH_STREAM, _ON_A_GPU = 12, 64  # articles at once


@dataclass(frozen=True)
class _Job:
    example: Example
    screened: Story | Edited  # An article that gets no draft still has its images scored.


class EGMSSummarizer:
    """A text model, frozen in the fastest precision, that writes summaries and scores images."""

    def __init__(self, recipe: Recipe, checkpoint: Checkpoint | None) -> None:
        self.device = best_device()
        self.precision = choose_precision(recipe.decode.precision, self.device, "int8", "bf16")
        load = partial(load_frozen_bart, precision=self.precision, device=self.device)
        if checkpoint:
            model = TextModel.load(checkpoint, load)
        else:
            model = TextModel.pretrained(recipe, load)
        self.egms = model.egms.to(self.device).eval()
        trained = checkpoint.info.recipe if checkpoint else recipe
        reads = trained.model
        if recipe.model.images == "none":
            reads = reads.model_copy(update={"images": "none"})
        self.examples = model.example_maker(reads)
        self.scores_images = trained.train.alpha > 0
        self.settings = recipe.decode
        generation, learned_words = dict(model.loaded.generation), None
        if checkpoint and (lengths := checkpoint.info.summary_lengths):
            longest = max(lengths[1], _LONGEST_SUMMARY)
            generation |= {"min_new_tokens": lengths[0], "max_new_tokens": longest}
            learned_words = model.summary_words(lengths)
        self.editor = Editor(self.settings, edits(self.settings, trained), learned_words)
        self.limits = Limits.of(self.editor, generation)
        self.search = Search(
            5 if self.settings.beams == "auto" else self.settings.beams,
            min(self.limits.max_length, self.examples.positions),
            self.limits.length_penalty,
            self.limits.no_repeat_ngram,
        )

    def __call__(self, samples: Sequence[Sample]) -> Iterator[dict[int, GeneratedSummary]]:
        """Yield the results by their sample's index, a batch at a time."""
        if not samples:
            return
        jobs = self._jobs(samples)
        order = sorted(range(len(jobs)), key=lambda index: -jobs[index].example.size)
        rounds = math.ceil(len(order) / self._batch_size())
        count = min(len(order), stream_count(self.device) * rounds)
        if self.device.type == "cpu":  # It pads nothing, and its streams should end together.
            places = [order[start::count] for start in range(count)]
        else:
            places = [batch.tolist() for batch in np.array_split(order, count)]
        batches = [[jobs[index] for index in batch] for batch in places]
        with if_out_of_memory("lower decode.batch_size"):
            for number, results in in_streams(self._summarize, batches, self.device):
                yield dict(zip(places[number], results, strict=True))

    def image_scores(self, samples: Sequence[Sample]) -> Iterator[list[float]]:
        """Yield each article's scores by Eq. 10, and write no summary."""
        return (article.scores.tolist() for article in self._encoded(self.examples(samples)))

    def _jobs(self, samples: Sequence[Sample]) -> list[_Job]:
        """Screen the articles. A tuned model reads each as in training, and any other its prose."""
        tidies = self.editor.enabled and not self.editor.tuned
        screened = [self.editor.screen(sample) for sample in samples]
        inputs = [
            replace(sample, article=story.as_prose())
            if tidies and isinstance(story, Story)
            else sample
            for sample, story in zip(samples, screened, strict=True)
        ]
        return [_Job(*job) for job in zip(self.examples(inputs), screened, strict=True)]

    def _batch_size(self) -> int:
        if self.settings.batch_size != "auto":
            return self.settings.batch_size
        each = StaticBeamCache.bytes_per_article(
            self.egms.bart, self.search.beams, self.search.max_length, self.precision
        )
        most = _EACH_STREAM * stream_count(self.device) if self.device.type == "cpu" else _ON_A_GPU
        return batch_that_fits(self.device, each, most)

    @torch.inference_mode()
    def _encoded(self, examples: list[Example]) -> Iterator[Encoded]:
        # A CPU is quickest while the activations fit its cache.
        for group in within_budget(examples, 1024 if self.device.type == "cpu" else 16_384):
            with autocast(self.precision, self.device):
                encoded = self.egms.encode(group, self.examples.settings.images)
            stop_if_abandoned()
            yield from encoded

    @torch.inference_mode()
    def _summarize(self, jobs: list[_Job]) -> list[GeneratedSummary]:
        drafted = [index for index, job in enumerate(jobs) if isinstance(job.screened, Story)]
        read = [i for i, job in enumerate(jobs) if i in drafted or len(job.example.images)]
        encoded = dict(zip(read, self._encoded([jobs[i].example for i in read]), strict=True))
        with autocast(self.precision, self.device):
            sources = [encoded[index].source for index in drafted]
            drafts = self._drafts([jobs[index].example for index in drafted], sources)
            edited = {
                index: self._edited(jobs[index], source, its_drafts)
                for index, source, its_drafts in zip(drafted, sources, drafts, strict=True)
            }
        results = []
        for index, job in enumerate(jobs):
            text = job.screened if isinstance(job.screened, Edited) else edited[index]
            scored = self.scores_images and index in encoded
            scores = encoded[index].scores.tolist() if scored else []
            results.append(GeneratedSummary(text.summary, scores, text.notes))
        return results

    def _drafts(self, examples: list[Example], sources: list[Tensor]) -> list[list[Draft]]:
        if not examples:
            return []
        kind: Cache = BeamCache if self.device.type == "cpu" else StaticBeamCache
        search = diverse_beams if self.settings.words else finished_beams
        shortest = [self.limits.min_length_for(len(example.text)) for example in examples]
        decode = self.examples.tokenizer.decode
        return [
            [Draft(decode(beam).strip(), len(beam) == self.search.max_length) for beam in beams]
            for beams in search(self.egms.bart, sources, shortest, self.search, kind)
        ]

    def _edited(self, job: _Job, source: Tensor, drafts: list[Draft]) -> Edited:
        assert isinstance(job.screened, Story)
        stop_if_abandoned()
        tokenizer = self.examples.tokenizer
        read = partial(read_sentences, self.egms.bart, tokenizer, source)
        edited = self.editor.finish(job.screened, drafts, read)
        if not job.example.truncated and not job.screened.truncated:
            return edited
        note = window_note(len(tokenizer.decode(job.example.text).split()))
        return replace(edited, notes=[*edited.notes, note])
