"""Pretrained models: finding them by hub name or folder, telling them apart, and loading them."""

import json
import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.store.atomic import write_text
from standfirst.data.store.keys import digest, digest_file, stamp

log = logging.getLogger(__name__)
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The hub's client reads it when it is imported.

_SUPPORT_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference


class ModelUnavailable(StandfirstError):
    pass


def model_folder(name: str, setting: str, download: bool = True) -> Path:
    """The folder of a model, fetched from the hub only if it is not on this machine."""
    local = Path(name).expanduser()
    if local.is_dir():
        if not _is_whole(local):
            raise ModelUnavailable(f"{setting}: {name} lacks config.json or the model's weights")
        return local.resolve()
    from huggingface_hub import try_to_load_from_cache

    cached = None
    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            cached = Path(config).parent
        # Another program may have cached the weights without the tokenizer, so we look once.
        if cached and (_checked(cached).exists() or not download):
            return cached
        if not download:
            raise FileNotFoundError("it is not downloaded yet")
        return _download(name)
    except Exception as error:  # The client raises its own, its HTTP library's and the system's.
        if cached:
            return cached
        raise ModelUnavailable(
            f"cannot get the model {name} ({one_line(error)[:120]}): check the name, or copy "
            f"the model to this machine and pass --set {setting}=FOLDER"
        ) from None


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    log.info(f"fetching {name}")
    for weights in _WEIGHT_FILES:
        folder = Path(snapshot_download(name, allow_patterns=[weights, *_SUPPORT_FILES]))
        if _is_whole(folder):
            with suppress(OSError):
                write_text(_checked(folder), name)
            return folder
    raise FileNotFoundError("it has no PyTorch weights")


def _checked(snapshot: Path) -> Path:
    return user_cache_path("standfirst") / "models" / digest(snapshot, stamp(snapshot))


def model_identity(folder: Path) -> str:
    """A hash of the weights and their configuration, wherever the folder lies."""
    configs = [folder / name for name in ("config.json", "preprocessor_config.json")]
    return digest([digest_file(p) for p in _weight_files(folder) + configs if p.exists()])[:16]


def model_type(folder: Path) -> str:
    return str(json.loads((folder / "config.json").read_bytes()).get("model_type"))


@cache
def transformers() -> Any:
    """The library, imported when first needed and kept from writing on standard error."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(class_name: str, folder: Path) -> Any:
    """A transformers model in fp32. Weights that it would leave random are an error."""
    from safetensors import SafetensorError

    try:
        model, report = getattr(transformers(), class_name).from_pretrained(
            folder, dtype="float32", output_loading_info=True
        )
    except (OSError, RuntimeError, SafetensorError) as error:
        raise ModelUnavailable(f"cannot load the model in {folder}: {one_line(error)}") from None
    if missing := sorted(report["missing_keys"]):
        raise ModelUnavailable(
            f"{folder} lacks {len(missing)} weights of {class_name}, such as {missing[0]}"
        )
    return model.eval()


def load_tokenizer(folder: Path) -> Any:
    """Without its files, transformers would make a tokenizer that knows no word."""
    if not any(
        (folder / name).exists() for name in ("tokenizer.json", "vocab.json", "spiece.model")
    ):
        raise ModelUnavailable(f"{folder} lacks the model's tokenizer files")
    return transformers().AutoTokenizer.from_pretrained(folder)


def _weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHT_FILES)), [])


def _is_whole(folder: Path) -> bool:
    weights = _weight_files(folder)
    _, sharded, shards = weights[0].stem.rpartition("-of-") if weights else ("", "", "")
    return (folder / "config.json").exists() and len(weights) >= (int(shards) if sharded else 1)
