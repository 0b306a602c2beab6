"""Pretrained models: finding them by hub name or folder, telling them apart, and loading them."""

import json
import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.store.atomic import write_json
from standfirst.data.store.keys import digest, digest_file, stamp

log = logging.getLogger(__name__)
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The hub's client reads it when it is imported.

_SUPPORT_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_TOKENIZER_FILES = ["tokenizer.json", "vocab.json", "vocab.txt", "*.model"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference


class ModelUnavailable(StandfirstError):
    pass


def model_folder(name: str, setting: str, download: bool = True) -> Path:
    """Return a model's folder, fetching it from the hub only if it is not on this machine."""
    local = Path(name).expanduser()
    if local.is_dir():
        if not _is_whole(local):
            raise ModelUnavailable(f"{setting}: {name} lacks config.json or the model's weights")
        return local.resolve()
    try:
        return _remembered_hub_folder(name, download)
    except Exception as error:  # The client raises its own, its HTTP library's and the system's.
        if cached := _cached_weights(name):
            return cached
        raise ModelUnavailable(
            f"cannot get the model {name} ({one_line(error)[:120]}): check the name, or copy "
            f"the model to this machine and pass --set {setting}=FOLDER"
        ) from None


def _remembered_hub_folder(name: str, download: bool) -> Path:
    """Ask the hub's client, whose import is slow, only if its cache has changed since last time."""
    from huggingface_hub.constants import HF_HUB_CACHE
    from platformdirs import user_cache_path  # The models run without it.

    memo = user_cache_path("standfirst") / "models" / digest(name, HF_HUB_CACHE)
    with suppress(OSError, ValueError):
        remembered, state = json.loads(memo.read_bytes())
        if state == _cache_state(Path(remembered)):
            return Path(remembered)
    folder = _hub_folder(name, download)
    with suppress(OSError):  # A read-only home folder costs time, and nothing else.
        write_json(memo, [folder, _cache_state(folder)])
    return folder


def _cache_state(snapshot: Path) -> str:
    """Hash the stamps of a snapshot's files, and of the file that names the current snapshot."""
    current = snapshot.parent.parent / "refs" / "main"
    return digest([stamp(path) for path in [current, *sorted(snapshot.iterdir())]])


def _hub_folder(name: str, download: bool) -> Path:
    from huggingface_hub import get_cached_repo_tree

    with suppress(Exception):
        # Only with the repository's listing can the client tell that no file is missing: another
        # program may have cached the weights without the tokenizer.
        get_cached_repo_tree(name)
        return _snapshot(name, local_files_only=True)
    if not download:
        raise FileNotFoundError("it is not downloaded yet")
    log.info(f"fetching {name}")
    return _snapshot(name, local_files_only=False)


def _snapshot(name: str, local_files_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    for weights in _WEIGHT_FILES:
        wanted = [weights, *_SUPPORT_FILES]
        folder = snapshot_download(name, allow_patterns=wanted, local_files_only=local_files_only)
        if _is_whole(Path(folder)):
            return Path(folder)
    raise FileNotFoundError("it has no PyTorch weights")


def _cached_weights(name: str) -> Path | None:
    """Return the cached folder if it has the weights, whatever else it may lack."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # It is not a hub name.
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
    return None


def model_identity(folder: Path) -> str:
    """Hash the weights and their configuration, wherever the folder lies."""
    configs = [folder / name for name in ("config.json", "preprocessor_config.json")]
    return digest([digest_file(p) for p in _weight_files(folder) + configs if p.exists()])[:16]


def folder_identity(folder: Path) -> str:
    """Hash the weights and every file beside them that a model or its tokenizer is made from."""
    support = sorted({path for pattern in _SUPPORT_FILES for path in folder.glob(pattern)})
    return digest({path.name: digest_file(path) for path in _weight_files(folder) + support})


def model_type(folder: Path) -> str:
    return str(json.loads((folder / "config.json").read_bytes()).get("model_type"))


@cache
def transformers() -> Any:
    """Import the library when it is first needed, and keep it from writing on standard error."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(
    class_name: str, folder: Path, dtype: str = "float32", unused: tuple[str, ...] = ()
) -> Any:
    """Load a transformers model, running no code from the hub.

    Missing weights are an error, but for those whose names start with one of `unused`.
    """
    from safetensors import SafetensorError

    try:
        model, report = getattr(transformers(), class_name).from_pretrained(
            folder,
            dtype=dtype,
            output_loading_info=True,
            trust_remote_code=False,
            use_kernels=False,  # By default, `.train()` and `.eval()` on a GPU download kernels.
        )
    except (ImportError, OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise ModelUnavailable(f"cannot load the model in {folder}: {one_line(error)}") from None
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith(unused)):
        raise ModelUnavailable(
            f"{folder} lacks {len(missing)} weights of {class_name}, such as {missing[0]}"
        )
    return model.eval()


def load_tokenizer(folder: Path) -> Any:
    """Load a model's tokenizer. Without its files, transformers would make one with no words."""
    if not any(any(folder.glob(pattern)) for pattern in _TOKENIZER_FILES):
        raise ModelUnavailable(f"{folder} lacks the model's tokenizer files")
    return transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def load_image_processor(folder: Path) -> Any:
    try:
        return transformers().AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    except (ImportError, OSError, ValueError) as error:
        raise ModelUnavailable(
            f"{folder} has no image processor: {one_line(error)[:120]}"
        ) from None


def _weight_files(folder: Path) -> list[Path]:
    for pattern in _WEIGHT_FILES:
        if files := sorted(folder.glob(pattern)):
            return files
    return []


def _is_whole(folder: Path) -> bool:
    """Tell whether a folder has a configuration, and every shard of its weights."""
    weights = _weight_files(folder)
    if not weights or not (folder / "config.json").exists():
        return False
    _, sharded, shards = weights[0].stem.rpartition("-of-")
    return not sharded or len(weights) >= int(shards)
