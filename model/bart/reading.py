"""How BART reads given sentences, each as the start of one article's summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from standfirst.model.bart.beam_search import forces_bos
from standfirst.model.bart.network import Bart
from standfirst.model.editing.drafts import Reading
from standfirst.runtime.attention import attend

_OPENING_TOKENS = 4  # After these it mostly copies, and is sure of any sentence.
_MOST_TOKENS = 64
_LIKELY_STOP = -1.6  # the log-probability of a period


def read_sentences(
    bart: Bart, tokenizer: Any, source: Tensor, sentences: Sequence[str]
) -> list[Reading]:
    """Read all the sentences in one teacher-forced pass over the encoded article."""
    config, period = bart.config, tokenizer.token_to_id(".")
    start = [config.decoder_start_token_id]
    if forces_bos(config):
        start.append(config.bos_token_id)
    encodings = tokenizer.encode_batch(list(sentences), add_special_tokens=False)
    inputs = [start + encoding.ids[:_MOST_TOKENS] for encoding in encodings]
    lengths = list(map(len, inputs))
    ids = torch.tensor([token for tokens in inputs for token in tokens], device=bart.device)
    positions = torch.cat([torch.arange(length) for length in lengths]).to(bart.device)
    states = bart.decode(ids, positions, _SharedSource(bart, lengths, source))
    following = bart.logits(states).log_softmax(1)
    of_next = following.gather(1, ids.roll(-1)[:, None])[:, 0].cpu().split(lengths)
    of_period = following[:, period].cpu().split(lengths)
    readings = []
    for encoding, given, periods in zip(encodings, of_next, of_period, strict=True):
        opening = given[len(start) - 1 : -1][:_OPENING_TOKENS]
        after_each = zip(encoding.offsets, periods[len(start) :].tolist(), strict=False)
        stops = [end for (_, end), chance in after_each if chance > _LIKELY_STOP]
        readings.append(Reading(-float(opening.sum()), stops))
    return readings


@dataclass
class _SharedSource:
    """The decoder's attention for several targets that have one source."""

    bart: Bart
    lengths: list[int]
    source: Tensor

    def over_self(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        targets = zip(*(x.split(self.lengths) for x in (q, k, v)), strict=True)
        return torch.cat([attend(q, k, v, causal=True) for q, k, v in targets])

    def over_source(self, layer: int, q: Tensor) -> Tensor:
        k, v = self.bart.source_keys(layer, self.source)
        return attend(q, k, v)
