"""BART for inference: its products fused, and stored in the precision that they run in.

An int8 model is prepared once and kept on disk. Later commands put its layers together from
there, and never import transformers.
"""

import json
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from standfirst.model.bart.loading import LoadedBart, load_bart
from standfirst.model.bart.network import Bart
from standfirst.runtime import kernels
from standfirst.runtime.linears import int8_weights, largest_int8_weight
from standfirst.runtime.precision import int8_layer, quantize_linears
from standfirst.runtime.prepared import prepared_folder
from standfirst.runtime.streams import in_streams
from standfirst.runtime.weights import folder_identity

_VERSION = 1  # Raise it when the prepared files change.
_STEPWISE = r"lm_head|decoder(?!.*\.kv_proj)"  # layers that see a token a beam
_DESCRIPTION, _TOKENIZER, _TABLES = "model.json", "tokenizer.json", "tables.safetensors"
_CPU = torch.device("cpu")


def load_frozen_bart(folder: Path, tuned: bool, precision: str, device: torch.device) -> LoadedBart:
    """Load the model for inference under `autocast`, on that device."""
    activation = json.loads((folder / "config.json").read_bytes()).get("activation_function")
    if precision == "int8" and activation in ("gelu", None):
        key = _VERSION, folder_identity(folder), tuned, largest_int8_weight()
        prepare = partial(_save_in_int8, folder, tuned)
        with prepared_folder("bart", key, ["transformers", "tokenizers"], prepare) as prepared:
            return _load_in_int8(prepared)
    loaded = load_bart(folder, tuned)
    freeze(loaded.bart.to(device), precision)
    return loaded


def freeze(bart: Bart, precision: str) -> None:
    """Make a model quick for inference, in place. It can no longer be trained or saved."""
    fuse(bart)
    quantize_linears(bart, precision, narrow=_STEPWISE, gains=_feed_forward_gains(bart))


@torch.no_grad()
def fuse(bart: Bart) -> None:
    """Join the products that read the same input, and move the logits' bias into the head."""
    model = bart.pretrained.model
    for layer in *model.encoder.layers, *model.decoder.layers:
        _join(layer.self_attn, "qkv")
    for layer in model.decoder.layers:
        _join(layer.encoder_attn, "kv")
    bart.pretrained.lm_head.bias = nn.Parameter(bart.pretrained.final_logits_bias[0])
    del bart.pretrained.final_logits_bias


def _join(block: nn.Module, parts: str) -> None:
    linears: list[Any] = [block.get_submodule(f"{part}_proj") for part in parts]
    width = linears[0].in_features
    joined = nn.Linear(width, len(parts) * width, device="meta")
    joined.weight = nn.Parameter(torch.cat([linear.weight for linear in linears]))
    joined.bias = nn.Parameter(torch.cat([linear.bias for linear in linears]))
    for part in parts:
        delattr(block, f"{part}_proj")
    block.add_module(f"{parts}_proj", joined)


def _feed_forward_gains(bart: Bart) -> dict[nn.Module, Tensor]:
    """Map each feed-forward layer to the gains of the layer norm that it reads."""
    encoder, decoder = bart.pretrained.model.encoder, bart.pretrained.model.decoder
    gains = {layer.fc1: layer.self_attn_layer_norm.weight for layer in encoder.layers}
    return gains | {layer.fc1: layer.encoder_attn_layer_norm.weight for layer in decoder.layers}


@torch.no_grad()
def _save_in_int8(source: Path, tuned: bool, folder: Path) -> None:
    """Save a file for each linear layer, one for the norms and embeddings, and a list of all."""
    loaded = load_bart(source, tuned)
    fuse(loaded.bart)
    pretrained, gains = loaded.bart.pretrained, _feed_forward_gains(loaded.bart)
    kinds: dict[str, str] = {}
    tables: dict[str, Tensor] = {}
    embeddings: dict[str, str] = {}  # for each, the first that has the same table
    for name, module in pretrained.named_modules(remove_duplicate=False):
        if isinstance(module, nn.Linear):
            kinds[name] = "linear"
            save_file(int8_weights(module, gains.get(module)), folder / f"{name}.safetensors")
        elif isinstance(module, nn.LayerNorm):
            kinds[name] = "norm"
            tables |= {f"{name}.weight": module.weight, f"{name}.bias": module.bias}
        elif isinstance(module, nn.Embedding) and name != "model.shared":
            kinds[name] = "embedding"
            table = module.weight * getattr(module, "embed_scale", 1)
            same = (other for other in embeddings.values() if torch.equal(tables[other], table))
            embeddings[name] = next(same, name)
            tables.setdefault(embeddings[name], table)
    save_file(tables, folder / _TABLES)
    loaded.tokenizer.save(str(folder / _TOKENIZER))
    description = {
        "config": pretrained.config.to_dict(),
        "generation": loaded.generation,
        "kinds": kinds,
        "embeddings": embeddings,
    }
    (folder / _DESCRIPTION).write_text(json.dumps(description), encoding="utf-8")


def _load_in_int8(folder: Path) -> LoadedBart:
    description = json.loads((folder / _DESCRIPTION).read_bytes())
    kinds: dict[str, str] = description["kinds"]
    tables = load_file(folder / _TABLES)  # Mapped: only the rows that are used take memory.

    def load(name: str) -> nn.Module:
        if kinds[name] == "linear":
            return int8_layer(name, load_file(folder / f"{name}.safetensors"), _STEPWISE)
        if kinds[name] == "embedding":
            table: nn.Module = nn.Embedding.from_pretrained(tables[description["embeddings"][name]])
            return table
        norm = nn.LayerNorm(description["config"]["d_model"])
        norm.weight.data, norm.bias.data = tables[f"{name}.weight"], tables[f"{name}.bias"]
        return norm

    names = list(reversed(kinds))  # The head takes longest, so it goes first.
    with warnings.catch_warnings(action="ignore"):  # Quantised tensors are deprecated.
        modules = {names[number]: module for number, module in in_streams(load, names, _CPU)}
    tree: Any = _tree({name: modules[name] for name in kinds})
    tree.config = SimpleNamespace(**description["config"])
    for layer in *tree.model.encoder.layers, *tree.model.decoder.layers:
        layer.activation_fn = kernels.gelu_in_place
    tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
    return LoadedBart(Bart(tree), tokenizer, description["generation"])


def _tree(modules: dict[str, nn.Module]) -> nn.Module:
    """Hang each module at its dotted name."""
    root = nn.Module()
    for name, module in modules.items():
        *path, last = name.split(".")
        parent = root
        for part in path:
            if not hasattr(parent, part):
                parent.add_module(part, nn.ModuleList() if part == "layers" else nn.Module())
            parent = getattr(parent, part)
        parent.add_module(last, module)
    return root
