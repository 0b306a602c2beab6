"""Exporting transformers' SmolVLM, so that a later run needs neither it nor its processor."""

import json
from pathlib import Path
from typing import Any

import torch

from standfirst.data.store.keys import digest_file
from standfirst.model.alt_text.adapter import load_adapter
from standfirst.model.alt_text.smolvlm.cache import read_openings
from standfirst.model.alt_text.smolvlm.language import LanguageModel, export_language
from standfirst.model.alt_text.smolvlm.vision import export_vision
from standfirst.model.alt_text.vision_language import (
    SMOLVLM,
    chat_prompt,
    end_tokens,
    load_processor,
    use_one_tile,
)
from standfirst.runtime.linears import largest_int8_weight
from standfirst.runtime.prepared import prepared_folder
from standfirst.runtime.residual import Stream
from standfirst.runtime.weights import folder_identity, load_pretrained

QUESTION = "{question}"  # its place in the exported prompt
_FORMAT = 1  # Raise it when an export of the same model changes.
_FILE = "model.pt"


def can_export(folder: Path) -> bool:
    """Tell whether the model is built as SmolVLM is: a SigLIP tower before a Llama."""
    config = json.loads((folder / "config.json").read_bytes())
    text, vision = config.get("text_config") or {}, config.get("vision_config") or {}
    return (
        config.get("model_type") in SMOLVLM
        and text.get("model_type", "llama") == "llama"
        and text.get("hidden_act", "silu") == "silu"
        and vision.get("hidden_act", "gelu_pytorch_tanh") == "gelu_pytorch_tanh"
    )


def exported(folder: Path, precision: str, adapter: Path | None) -> dict[str, Any]:
    """Return the model's export. One in int8 takes a while to make, and is kept on disk."""
    if precision != "int8":
        return _export_folder(folder, precision, adapter)

    def prepare(target: Path) -> None:
        with (target / _FILE).open("wb") as file:  # Python's own file says if the disk is full.
            torch.save(_export_folder(folder, precision, adapter), file)

    adapter_files = sorted(adapter.glob("adapter_*")) if adapter else []
    identities = folder_identity(folder), *map(digest_file, adapter_files)
    key = _FORMAT, identities, largest_int8_weight()
    with prepared_folder(
        "caption", key, ["tokenizers", "torch", "transformers"], prepare
    ) as prepared:
        weights: dict[str, Any] = torch.load(prepared / _FILE, mmap=True, weights_only=True)
    return weights


@torch.no_grad()
def export(network: Any, processor: Any, precision: str) -> dict[str, Any]:
    """Return plain tensors, numbers and strings that stand for the network and its processor."""
    slots = use_one_tile(processor)
    prompt = chat_prompt(processor, QUESTION).replace(processor.image_token, slots)
    opening, _, _ = prompt.partition(processor.image_token)
    _, _, closing = prompt.rpartition(processor.image_token)
    stream = _language_stream(network, precision)
    return {
        "tokenizer": processor.tokenizer.backend_tokenizer.to_str(),
        "before_image": _read_exactly(network, processor.tokenizer, opening, precision),
        "after_image": closing,
        "ends": end_tokens(network, processor.tokenizer),
        "vision": export_vision(network.model, processor.image_processor, stream),
        "language": export_language(network, stream),
    }


def _export_folder(folder: Path, precision: str, adapter: Path | None) -> dict[str, Any]:
    processor = load_processor(folder)
    # Adding an adapter to weights in bf16 would round much of it away.
    dtype = "float32" if adapter else "auto"
    network = load_pretrained("AutoModelForImageTextToText", folder, dtype)
    weights = export(network, processor, precision)
    if adapter:
        tuned = load_adapter(network, adapter).merge_and_unload()
        weights["tuned"] = export_language(tuned, _language_stream(network, precision))
    return weights


def _read_exactly(network: Any, tokenizer: Any, text: str, precision: str) -> torch.Tensor:
    """Return the keys and values of the text before the image, computed without int8.

    Every later token attends to the first, whose activations are thousands of times the usual.
    """
    precision = "bf16" if precision == "int8" else precision
    weights = export_language(network, _language_stream(network, precision))
    model = LanguageModel(weights, precision, torch.device("cpu"))
    tokens = torch.tensor([tokenizer.encode(text, add_special_tokens=False)])
    return read_openings(model, model.embed(tokens))[0]


def _language_stream(network: Any, precision: str) -> Stream:
    return Stream(network.config.text_config.hidden_size, precision, centred=False)
