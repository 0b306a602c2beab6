"""EasyOCR. It is handed pixels, since it would fetch a string that looks like a URL."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from zipfile import BadZipFile

import easyocr
import numpy as np
from platformdirs import user_cache_path
from torch.nn import DataParallel

from standfirst.data.errors import one_line
from standfirst.data.settings.captions import OcrSettings
from standfirst.data.store.atomic import locked
from standfirst.pipeline.detectors.detector import Pixels
from standfirst.pipeline.stages.ocr import Line
from standfirst.runtime import downloads
from standfirst.runtime.devices import best_device, if_out_of_memory, report_device
from standfirst.runtime.weights import ModelUnavailable


class Reader:
    def __init__(self, settings: OcrSettings) -> None:
        device = best_device()
        try:
            downloading = nullcontext() if settings.weights else _guarded_downloads()
            with downloading, redirect_stdout(sys.stderr):
                self.reader = easyocr.Reader(
                    settings.languages.replace(",", " ").split(),
                    gpu=str(device) if device.type == "cuda" else False,
                    model_storage_directory=settings.weights or None,
                    download_enabled=not settings.weights,
                    verbose=False,
                )
        except (AssertionError, BadZipFile, OSError, ValueError) as error:
            raise ModelUnavailable(
                f"cannot get EasyOCR's weights for '{settings.languages}' ({one_line(error)[:120]}"
                "): copy them to this machine and pass --set ocr.weights=FOLDER"
            ) from None
        # On a GPU it wraps both networks in DataParallel, which needs their weights on GPU 0 and
        # spreads each call over all GPUs.
        for name in "detector", "recognizer":
            network = getattr(self.reader, name)
            if isinstance(network, DataParallel):
                setattr(self.reader, name, network.module.eval())
        report_device(device, "fp32 and int8" if device.type == "cpu" else "fp32")

    @if_out_of_memory("use fewer --workers, or ocr.engine=rapidocr")
    def __call__(self, pixels: Pixels) -> list[Line]:
        # With no merging of neighbours, each word keeps the box that was detected for it.
        found = self.reader.readtext(pixels, width_ths=0)
        return [(np.array(corners, np.float32), text, score) for corners, text, score in found]


@contextmanager
def _guarded_downloads() -> Iterator[None]:
    """Let one process download at a time, and give up on a silent server.

    EasyOCR checks its files' MD5 sums, but fetches them all to one name, with no time limit.
    """
    with locked(user_cache_path("standfirst") / "easyocr.lock"):
        timeout = socket.getdefaulttimeout()
        socket.setdefaulttimeout(downloads.SILENT_SECONDS)
        try:
            yield
        finally:
            socket.setdefaulttimeout(timeout)
