"""The sentence encoder that compares descriptions with articles: MiniLM, in ONNX Runtime."""

import logging
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from standfirst.data.errors import one_line
from standfirst.data.store.keys import digest, digest_file
from standfirst.runtime.weights import ModelUnavailable

log = logging.getLogger(__name__)

_NETWORK, _TOKENIZER = _FILES = "onnx/model_quantized.onnx", "tokenizer.json"
_MOST_TOKENS = 128
_MOST_CHARACTERS = 10 * _MOST_TOKENS  # so that no more of a long text is tokenised
_WAY_OUT = "pass --set link.encoder=FOLDER with a copy of it, or link.encoder=none to do without"


def encoder_folder(name: str, download: bool = True) -> Path:
    """Return the encoder's folder, fetching it from the hub only if it is not on this machine."""
    folder = Path(name).expanduser()
    try:
        if not folder.is_dir():
            folder = _hub_folder(name, download)
    except Exception as error:  # The client raises its own, its HTTP library's and the system's.
        problem = one_line(error)[:120]
        raise ModelUnavailable(f"cannot get the model {name} ({problem}): {_WAY_OUT}") from None
    if not _is_whole(folder):
        raise ModelUnavailable(f"{name} lacks {_NETWORK} or {_TOKENIZER}: {_WAY_OUT}")
    return folder.resolve()


def encoder_identity(folder: Path) -> str:
    return digest([digest_file(folder / file) for file in _FILES])[:16]


def _hub_folder(name: str, download: bool) -> Path:
    from huggingface_hub import snapshot_download

    with suppress(FileNotFoundError):
        cached = Path(snapshot_download(name, allow_patterns=list(_FILES), local_files_only=True))
        if _is_whole(cached):
            return cached
    if not download:
        raise FileNotFoundError("it is not downloaded yet")
    log.info(f"fetching {name}")
    return Path(snapshot_download(name, allow_patterns=list(_FILES)))


def _is_whole(folder: Path) -> bool:
    return all((folder / file).is_file() for file in _FILES)


class SentenceEncoder:
    """Embeds one text at a time: the scales of int8 would make a vector depend on its batch."""

    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The stage has a process a core.
        try:
            self._session = onnxruntime.InferenceSession(
                folder / _NETWORK, options, providers=["CPUExecutionProvider"]
            )
            self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        except Exception as error:  # Both libraries raise classes with no narrower base.
            problem = one_line(error)[:120]
            raise ModelUnavailable(f"cannot load the model in {folder}: {problem}") from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self.phrase = lru_cache(maxsize=1 << 16)(self.encode)  # for the texts that recur

    def encode(self, text: str) -> NDArray[np.float32]:
        """Return the mean of the opening tokens' states, at unit length."""
        ids = np.array([self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        unit: NDArray[np.float32] = mean / np.linalg.norm(mean)
        return unit
