"""EasyOCR. It is handed pixels, since it would fetch a string that looks like a URL."""

import sys
from contextlib import redirect_stdout

import easyocr
import numpy as np

from standfirst.data.errors import one_line
from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors.detector import Pixels
from standfirst.pipeline.stages.ocr import Line
from standfirst.runtime.devices import best_device
from standfirst.runtime.weights import ModelUnavailable


class Reader:
    def __init__(self, settings: OcrSettings) -> None:
        device = best_device()
        try:
            with redirect_stdout(sys.stderr):
                self.reader = easyocr.Reader(
                    settings.languages.replace(",", " ").split(),
                    gpu=device.type == "cuda" and str(device),
                    model_storage_directory=settings.weights or None,
                    download_enabled=not settings.weights,
                    verbose=False,
                )
        except (OSError, ValueError) as error:
            raise ModelUnavailable(
                f"cannot get EasyOCR's weights for '{settings.languages}' ({one_line(error)[:120]}"
                "): copy them to this machine and pass --set ocr.weights=FOLDER"
            ) from None

    def __call__(self, pixels: Pixels) -> list[Line]:
        # With no merging of neighbours, each word keeps the box that was detected for it.
        found = self.reader.readtext(pixels, width_ths=0)
        return [(np.array(corners, np.float32), text, score) for corners, text, score in found]
