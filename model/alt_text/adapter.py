"""A LoRA adapter on the language model, in peft's own format."""

import json
import re
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import nn

from standfirst.data.errors import StandfirstError, one_line

_WEIGHTS, _OPENERS = "adapter_model.safetensors", "openers.json"
ADAPTER_LAYERS = "lora_"  # in the names of what is trained
LAYERS_WITH_GRADIENT = "lora_|base_layer|lm_head"
_LAYER = re.compile(r"\.(\d+)\.")


def add_adapter(network: Any, rank: int) -> Any:
    """Adapt the upper half of the language model, in place. That halves the backward pass."""
    from peft import LoraConfig, get_peft_model

    in_decoder = set(network.get_decoder().modules())
    depths = {
        name: int(layer[1])
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear) and module in in_decoder and (layer := _LAYER.search(name))
    }
    deepest = max(depths.values())
    upper = [name for name, depth in depths.items() if 2 * depth >= deepest]
    config = LoraConfig(r=rank, lora_alpha=16, use_rslora=True, target_modules=upper)
    return _uncast(get_peft_model(network, config))


def save_adapter(adapted: Any, openers: list[str], folder: Path) -> None:
    """Write the adapter, and the first words that it has learned."""
    adapted.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # an empty model card
    (folder / _OPENERS).write_text(json.dumps(openers), encoding="utf-8")


def load_adapter(network: Any, folder: Path) -> Any:
    """Put a saved adapter into the network, in place."""
    from peft import PeftModel

    if not (folder / _WEIGHTS).is_file():  # peft would look for a pickle, and then on the hub.
        raise StandfirstError(f"{folder} is damaged: it has no {_WEIGHTS}")
    try:
        return _uncast(PeftModel.from_pretrained(network, folder, is_trainable=True))
    except (RuntimeError, SafetensorError, ValueError) as error:
        raise StandfirstError(f"{folder} is damaged: {one_line(error)}") from None


def load_openers(folder: Path) -> list[str]:
    try:
        return list(json.loads((folder / _OPENERS).read_bytes()))
    except (OSError, ValueError) as error:
        raise StandfirstError(f"{folder} is damaged: {one_line(error)}") from None


def _uncast(adapted: Any) -> Any:
    for layer in adapted.modules():
        if hasattr(layer, "cast_input_dtype_enabled"):
            layer.cast_input_dtype_enabled = False  # Autocast would only undo peft's copy in fp32.
    return adapted
