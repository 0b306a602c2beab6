"""Any image-text-to-text model of transformers, asked about a batch of images."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from standfirst.data.batches import batched
from standfirst.data.errors import StandfirstError, one_line
from standfirst.model.alt_text.adapter import load_adapter
from standfirst.model.alt_text.decoding import LENGTH_PENALTY, Rule, RuleFollower, best_answer
from standfirst.model.alt_text.vocabulary import Vocabulary
from standfirst.runtime.attention import attend
from standfirst.runtime.devices import best_device
from standfirst.runtime.precision import autocast, choose_precision, quantize_linears
from standfirst.runtime.weights import ModelUnavailable, load_pretrained, model_type, transformers

SIDE = 512  # pixels, down to which an image may shrink
_LONGEST_SIDE = 1024  # Some models make a token of every patch, however many there are.
# These have one tensor of features an image, which is computed once and serves all of tuning.
SMOLVLM = ("idefics3", "smolvlm")
_VISION_ATTENTION = "standfirst_vision"
_PADDED = {"padding": True, "return_tensors": "pt"}


@dataclass(frozen=True)
class SeenImage:
    """An image as the language model gets it: its features, or else its pixels."""

    features: Tensor | None = None  # [tokens, width]
    pixels: Image.Image | None = None


class VisionLanguageModel:
    """A `Describer` that runs as transformers runs it. It is also what LoRA tunes."""

    batch_size = 16

    def __init__(self, folder: Path, precision: str, adapter: Path | None = None) -> None:
        self.processor = load_processor(folder)
        self.tokenizer = self.processor.tokenizer
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.takes_questions = bool(self.processor.chat_template)  # BLIP and its like only caption.
        self.vocabulary = Vocabulary(partial(self.tokenizer.encode, add_special_tokens=False))
        self.device = best_device()
        if precision == "int8":
            raise StandfirstError(
                f"only SmolVLM can caption in int8: use the precision auto with {folder}"
            )
        self.precision = choose_precision(precision, self.device, "bf16")
        dtype = "bfloat16" if self.precision == "bf16" else "float32"
        self.network = load_pretrained("AutoModelForImageTextToText", folder, dtype)
        self.network.to(self.device).requires_grad_(False)
        # Within it, the network is the pretrained one, also when it has an adapter.
        self.unadapted: Callable[[], AbstractContextManager[Any]] = nullcontext
        self.keeps_features = model_type(folder) in SMOLVLM
        if self.keeps_features:
            self._speed_up_vision()
        if adapter:
            self.unadapted = load_adapter(self.network, adapter).eval().disable_adapter

    def freeze(self, skip: str) -> None:
        """Pack the linear layers whose names do not match `skip`. No gradient passes those."""
        if self.keeps_features:  # Other models may read a linear layer's weight directly.
            quantize_linears(self.network, self.precision, skip)

    def shrunk(self, image: Image.Image) -> Image.Image:
        """Shrink a large image, so that a batch's memory does not depend on its files."""
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        return image

    def see(self, images: Sequence[Image.Image]) -> list[SeenImage]:
        return list(map(self._see, images))

    @torch.no_grad()
    def _see(self, image: Image.Image) -> SeenImage:
        """Encode an image. One at a time keeps its activations in a core's cache."""
        if not self.keeps_features:
            return SeenImage(pixels=image)
        pixels = self.processor.image_processor([[image]], return_tensors="pt")["pixel_values"]
        with autocast(self.precision, self.device):
            output = self.network.get_image_features(pixels.to(self.device), return_dict=True)
        return SeenImage(features=output.pooler_output[0])

    def prompt(self, question: str) -> str:
        """Return the text that the model's answer follows."""
        return chat_prompt(self.processor, question) if self.takes_questions else ""

    def inputs(self, images: Sequence[SeenImage], texts: Sequence[str]) -> dict[str, Any]:
        """Return the network's arguments, padded on the left, for texts that open with a prompt."""
        if self.keeps_features:
            expanded = [text.replace(self.processor.image_token, self._slots) for text in texts]
            batch = self.tokenizer(expanded, add_special_tokens=False, **_PADDED).to(self.device)
            output = transformers().modeling_outputs.BaseModelOutputWithPooling
            features = output(pooler_output=[image.features for image in images])
            return {**batch, "mm_encoder_outputs": {"image": features}}
        if self.takes_questions:
            start = self.tokenizer.bos_token
            batch = self.processor(
                images=[[image.pixels] for image in images],
                text=list(texts),
                add_special_tokens=not (start and texts[0].startswith(start)),
                **_PADDED,
            )
        else:
            batch = self.processor(images=[image.pixels for image in images], return_tensors="pt")
        return dict(batch.to(self.device, self.network.dtype))

    @torch.no_grad()
    def next_word(
        self, images: Sequence[SeenImage], text: str, words: Sequence[str]
    ) -> list[dict[str, float]]:
        """Return, for each image, the probability that each word's first token follows the text."""
        inputs = self.inputs(images, [text] * len(images))
        with autocast(self.precision, self.device), self.unadapted():
            output = self.network.generate(
                **inputs, **_search(1, 1), output_logits=True, return_dict_in_generate=True
            )
        tokens = [self.vocabulary.tokens(word)[0] for word in words]
        rows = output.logits[0].float().softmax(1)[:, tokens].tolist()
        return [dict(zip(words, row, strict=True)) for row in rows]

    @torch.no_grad()
    def answers(
        self,
        images: Sequence[SeenImage],
        prompts: Sequence[str],
        starts: Sequence[str],
        rule: Rule,
        beams: int,
        most_tokens: int,
        tuned: bool = False,
    ) -> list[str]:
        texts = [prompt + start for prompt, start in zip(prompts, starts, strict=True)]
        inputs = self.inputs(images, texts)
        follower = RuleFollower(self.tokenizer, rule, starts, self.end_tokens)
        search = _search(beams, most_tokens)
        search["logits_processor"] = transformers().LogitsProcessorList([follower])
        if self.takes_questions:
            search["eos_token_id"] = self.end_tokens
        adapter = nullcontext() if tuned else self.unadapted()
        with autocast(self.precision, self.device), adapter:
            sequences = self.network.generate(**inputs, **search)
        answers = [text.strip() for text in follower.texts(sequences)]
        return [best_answer(ranked, rule) for ranked in batched(answers, beams)]

    @torch.no_grad()
    def read_prompts(self, inputs: dict[str, Any]) -> Any:
        """Return the keys and values of all but each prompt's last token, for kept features.

        They serve all of an image's captions in training. No adapter acts on them, so tuning
        needs no gradient for an image's tokens, which are most of an example.
        """
        tokens, mask = inputs["input_ids"], inputs["attention_mask"]
        cache = transformers().DynamicCache(config=self.network.config)
        with self.unadapted():
            self.network.model(
                input_ids=tokens[:, :-1],
                attention_mask=mask[:, :-1],
                position_ids=(mask.cumsum(1) - 1).clamp_min(0)[:, :-1],
                mm_encoder_outputs=inputs["mm_encoder_outputs"],
                cache=cache,
            )
        return cache

    @property
    def end_tokens(self) -> list[int]:
        return end_tokens(self.network, self.tokenizer)

    def _speed_up_vision(self) -> None:
        """Use one tile an image, with packed weights and our attention."""
        self._slots = use_one_tile(self.processor)
        tower = self.network.model.vision_model
        quantize_linears(tower, self.precision)
        if self.device.type == "cpu":
            transformers().AttentionInterface.register(_VISION_ATTENTION, _unmasked_attention)
            tower.set_attn_implementation(_VISION_ATTENTION)


def load_processor(folder: Path) -> Any:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    if model_type(folder) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise ModelUnavailable(
            f"{folder} is a {model_type(folder)} model: set caption.pretrained to an "
            "image-text-to-text one, such as HuggingFaceTB/SmolVLM-500M-Instruct"
        )
    try:
        processor = transformers().AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    except (ImportError, OSError, ValueError) as error:
        raise ModelUnavailable(
            f"cannot load the processor in {folder}: {one_line(error)}"
        ) from None
    if not hasattr(processor, "tokenizer"):
        raise ModelUnavailable(f"{folder} lacks a processor of both images and text")
    return processor


def use_one_tile(processor: Any) -> str:
    """Stop SmolVLM's processor from making up to 17 tiles. Return the text that stands for one."""
    processor.image_processor.do_image_splitting = False
    processor.image_processor.do_resize = False  # The tile's own resizing remains.
    blank = Image.new("RGB", (SIDE, SIDE))
    sample = processor(text=processor.image_token, images=[blank], add_special_tokens=False)
    return str(processor.tokenizer.decode(sample["input_ids"][0]))


def chat_prompt(processor: Any, question: str) -> str:
    """Return a question about one image, in the model's chat template."""
    content = [{"type": "image"}, {"type": "text", "text": question}]
    chat = [{"role": "user", "content": content}]
    return str(processor.apply_chat_template(chat, add_generation_prompt=True))


def end_tokens(network: Any, tokenizer: Any) -> list[int]:
    """Return the tokens that end an answer."""
    ends = network.generation_config.eos_token_id or tokenizer.eos_token_id
    if tokenizer.eos_token_id is None:  # BERT's tokenizer, as in BLIP
        ends = tokenizer.sep_token_id
    return ends if isinstance(ends, list) else [ends]


def _search(beams: int, most_tokens: int) -> dict[str, Any]:
    """Return `generate`'s arguments, which overrule a model's own wish to sample."""
    search: dict[str, Any] = {"do_sample": False, "num_beams": beams, "max_new_tokens": most_tokens}
    if beams == 1:
        return search
    return search | {
        "num_return_sequences": beams,
        "length_penalty": LENGTH_PENALTY,
        "early_stopping": False,
    }


def _unmasked_attention(
    module: nn.Module, q: Tensor, k: Tensor, v: Tensor, *_: Any, **__: Any
) -> tuple[Tensor, None]:
    """Attend within each image, as transformers asks: [images, heads, tokens, head width]."""
    images = zip(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), strict=True)
    return torch.stack([attend(*image) for image in images]), None
