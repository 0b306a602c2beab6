"""RapidOCR's networks, on the photo at about its own size and on each line at its own width."""

import re
from pathlib import Path

import cv2
import numpy as np
import rapidocr
from numpy.typing import NDArray
from rapidocr.ch_ppocr_det.utils import DBPostProcess
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode
from rapidocr.utils.process_img import get_rotate_crop_image

from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors.detector import Pixels
from standfirst.pipeline.detectors.onnx_session import open_session
from standfirst.pipeline.stages.ocr import Line

_MODELS = Path(rapidocr.__file__).with_name("models")
_STRIDE, _LINE_HEIGHT, _LONGEST_SIDE = 32, 48, 2000
_SHORT_SIDE = 736  # to which RapidOCR itself enlarges every photo
_MARGIN = 0.15  # The detector leaves about this share of a line's height free on each side.
_INWARDS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]], np.float32)
_SURE = 0.9  # A line read with less confidence is also tried upside down.


class Reader:
    def __init__(self, settings: OcrSettings) -> None:
        self.enlarge = settings.enlarge
        self.detector, self.recogniser = (
            open_session(next(_MODELS.glob(f"*_{task}_*.onnx"))) for task in ("det", "rec")
        )
        self.outlines = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
        letters = self.recogniser.get_modelmeta().custom_metadata_map["character"]
        self.decode = CTCLabelDecode(letters.splitlines())

    def __call__(self, pixels: Pixels) -> list[Line]:
        sides = np.array(pixels.shape[1::-1])
        scale = min(max(1, _SHORT_SIDE / sides.min()), self.enlarge, _LONGEST_SIDE / sides.max())
        size = (np.ceil(sides * scale / _STRIDE) * _STRIDE).astype(int).tolist()
        (heat,) = self.detector.run(None, {"x": _batch_of_one(pixels, size)})
        outlines, _ = self.outlines(heat, pixels.shape[:2])
        lines = (self._read(pixels, corners.astype(np.float32)) for corners in outlines)
        # The network sees Chinese characters in stars and window frames, though less surely.
        return [line for line in lines if line[2] >= _SURE or re.search("[A-Za-z0-9]", line[1])]

    def _read(self, pixels: Pixels, corners: NDArray[np.float32]) -> Line:
        width, height = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
        if height >= 1.5 * width:
            corners = np.roll(corners, -1, 0)
        line = self._line(pixels, corners)
        if line[2] >= _SURE:
            return line
        turned = self._line(pixels, np.roll(corners, 2, 0))
        return turned if turned[2] >= _SURE else line

    def _line(self, pixels: Pixels, corners: NDArray[np.float32]) -> Line:
        crop = get_rotate_crop_image(pixels, corners)
        width = max(_LINE_HEIGHT // 3, round(_LINE_HEIGHT * crop.shape[1] / crop.shape[0]))
        (scores,) = self.recogniser.run(None, {"x": _batch_of_one(crop, [width, _LINE_HEIGHT])})
        ((text, confidence),), _ = self.decode(scores)
        sides = corners[[1, 3]] - corners[0]
        lengths = np.linalg.norm(sides, axis=1, keepdims=True)
        return corners + _INWARDS @ (_MARGIN * lengths.min() * sides / lengths), text, confidence


def _batch_of_one(pixels: Pixels, size: list[int]) -> NDArray[np.float32]:
    """Resize an image into [1, BGR, height, width], from -1 to 1."""
    return np.asarray(cv2.dnn.blobFromImage(pixels, 1 / 127.5, size, (127.5,) * 3, swapRB=True))
