"""Reading with RapidOCR's networks: finding the lines of an image, and then reading each."""

import math
import re

import cv2
import numpy as np
from numpy.typing import NDArray

from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors.detector import Pixels
from standfirst.pipeline.detectors.rapid_networks import (
    LINE_HEIGHT,
    compiled_networks,
    onnx_networks,
)
from standfirst.pipeline.detectors.text_boxes import Corners, cut_out, line_boxes, side_lengths
from standfirst.pipeline.stages.ocr import Line, is_compiled

_STRIDE, _LONGEST_SIDE = 32, 2000
_SHORT_SIDE = 736  # to which RapidOCR itself enlarges every photo
_TRAINED_WIDTH = 320  # to which the recogniser's lines were filled up in training
# An image with little text, such as a photo's signs, is read in floats and at that width. A page is
# read in int8 with each line at its own width, in half the time.
_LITTLE_TEXT = 100  # the lines' whole length, in their own heights: about 250 letters
_WIDTH_STEP = 32  # Each new width costs as much as several lines.
_GRAY = 128
_MARGIN = 0.15  # The detector leaves about this share of a line's height free on each side.
_INWARDS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]], np.float32)
_SURE = 0.9
# A line that is read with less confidence is also tried upside down. The network can be sure of a
# line that is the wrong way up, and yet drop some of its letters.
_CERTAIN = 0.96
_PATIENCE = 3  # such tries in a row that may fail before an image's smaller lines get none


class Reader:
    def __init__(self, settings: OcrSettings) -> None:
        self.enlarge = settings.enlarge
        self.networks = compiled_networks() if is_compiled(settings) else onnx_networks()
        self.letters = ["", *self.networks.alphabet.splitlines(), " "]

    def __call__(self, pixels: Pixels) -> list[Line]:
        tallest_first = sorted(self._find(pixels), key=lambda corners: -side_lengths(corners)[1])
        carefully = sum(np.divide(*side_lengths(box)) for box in tallest_first) <= _LITTLE_TEXT
        lines, failures = [], 0
        for corners in tallest_first:
            line = self._read(pixels, corners, carefully)
            if line[2] < _CERTAIN and failures < _PATIENCE:
                turned = self._read(pixels, np.roll(corners, 2, 0), carefully)
                if turned[2] >= max(_SURE, line[2] + 1 - _CERTAIN):
                    line, failures = turned, 0
                else:
                    failures += 1
            lines.append(line)
        # The network sees Chinese characters in stars and window frames, though less surely.
        return [line for line in lines if line[2] >= _SURE or re.search("[A-Za-z0-9]", line[1])]

    def _find(self, pixels: Pixels) -> list[Corners]:
        """Return the lines' boxes. A tall one is turned, as for text that runs downwards."""
        height, width = pixels.shape[:2]
        scale = max(1, _SHORT_SIDE / min(width, height))
        scale = min(scale, self.enlarge, _LONGEST_SIDE / max(width, height))
        size = [max(1, round(int(side * scale) / _STRIDE)) * _STRIDE for side in (width, height)]
        heat = self.networks.detect(np.asarray(cv2.resize(pixels, size)))[0, 0]
        boxes = []
        for corners in line_boxes(heat, (width, height)):
            across, down = side_lengths(corners)
            boxes.append(np.roll(corners, -1, 0) if down >= 1.5 * across else corners)
        return boxes

    def _read(self, pixels: Pixels, corners: Corners, carefully: bool) -> Line:
        crop = cut_out(pixels, corners)
        width = math.ceil(LINE_HEIGHT * crop.shape[1] / crop.shape[0])
        filled_width = width + -width % _WIDTH_STEP
        if carefully:
            filled_width = max(filled_width, _TRAINED_WIDTH)
        strip = np.full((LINE_HEIGHT, filled_width, 3), _GRAY, np.uint8)
        strip[:, :width] = cv2.resize(crop, (width, LINE_HEIGHT))
        recognise = self.networks.recognise if carefully else self.networks.recognise_quickly
        return _without_margin(corners), *self._spell(recognise(strip)[0])

    def _spell(self, probabilities: NDArray[np.float32]) -> tuple[str, float]:
        """Return a line's text and its letters' mean probability, by greedy CTC decoding."""
        best = probabilities.argmax(1)
        (steps,) = np.nonzero((best != 0) & (np.diff(best, prepend=0) != 0))
        if len(steps) == 0:
            return "", 0.0
        text = "".join(self.letters[letter] for letter in best[steps])
        return text, float(probabilities[steps, best[steps]].mean())


def _without_margin(corners: Corners) -> Corners:
    lengths = side_lengths(corners)
    directions = (corners[[1, 3]] - corners[0]) / lengths[:, None]
    inner: Corners = corners + _INWARDS @ directions * _MARGIN * lengths.min()
    return inner
