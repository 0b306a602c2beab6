"""`ocr`: a row an image, with its words, their boxes and confidences, in reading order."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module, metadata
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import ImageFont

from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors.detector import Detector, Pixels, RawDetection, engine_imports
from standfirst.pipeline.detectors.onnx_session import has_gpu_build
from standfirst.pipeline.executors.threads import Threaded, Threading
from standfirst.pipeline.stage import Exported
from standfirst.pipeline.upstream import Upstream
from standfirst.runtime.compiled.engine import arithmetic, can_compile

# Corners [4, 2] clockwise from the top left of the text as it reads; the text; a confidence.
Line = tuple[NDArray[np.float32], str, float]
# Each is a module in `detectors` with a `Reader`, and has the confidence below which it is noise.
ENGINES = {"rapidocr": ("rapid_ocr", 0.6), "easyocr": ("easy_ocr", 0.2)}


@dataclass
class Ocr(Detector, Threaded):
    options: OcrSettings

    name = "ocr"
    version = 1
    typical_row = (0.15, 200)

    def __post_init__(self) -> None:
        self.uses_model = self.options.engine == "easyocr" or has_gpu_build()

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        return cls(upstream.plan.recipe.ocr)

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        for image, found in cls.in_pixels(upstream):
            tokens = [
                {"text": word.text, "box": box, "confidence": round(word.score, 4)}
                for word, box in found
            ]
            yield {"image": image, "tokens": tokens}

    def settings(self) -> dict[str, Any]:
        """Name the engine's release, which fixes the checksums of its weights."""
        is_easyocr = self.options.engine == "easyocr"
        engine = f"{self.options.engine} {metadata.version(self.options.engine)}"
        return {
            "ocr.engine": engine,
            "ocr.languages": self.options.languages if is_easyocr else None,
            "ocr.enlarge": None if is_easyocr else self.options.enlarge,
        }

    def threading(self) -> Threading | None:
        # About a tenth of the work is in Python.
        return Threading(batch_size=1, most=6) if is_compiled(self.options) else None

    @cached_property
    def _reader(self) -> Any:
        module, _ = ENGINES[self.options.engine]
        with engine_imports():
            return import_module(f"standfirst.pipeline.detectors.{module}").Reader(self.options)

    def load(self) -> None:
        _ = self._reader

    def detect(self, pixels: Pixels) -> list[RawDetection]:
        _, least_confidence = ENGINES[self.options.engine]
        lines = [line for line in self._reader(pixels) if line[2] >= least_confidence]
        return [word for line in reading_order(lines) for word in words_of(line)]


def is_compiled(options: OcrSettings) -> bool:
    """Tell whether the engine's networks are compiled for this machine's CPU.

    When OpenVINO 2026.5 is limited to AVX2, the recogniser crashes it.
    """
    suits = options.engine == "rapidocr" and not has_gpu_build()
    return suits and can_compile() and arithmetic().has_avx512


def reading_order(lines: list[Line]) -> list[Line]:
    """Sort lines into rows, top to bottom and left to right, as most of the text is turned."""
    if not lines:
        return []
    along = sum(corners[1] - corners[0] for corners, _, _ in lines) + np.array([1e-3, 0])
    turn = np.array([along, [-along[1], along[0]]]).T / np.linalg.norm(along)
    level = [corners @ turn for corners, _, _ in lines]
    rows: list[list[int]] = []
    for index in sorted(range(len(lines)), key=lambda index: level[index][:, 1].mean()):
        middle = level[index][:, 1].mean()
        if not rows or middle > level[rows[-1][0]][2:, 1].mean():  # below the row's first line
            rows.append([])
        rows[-1].append(index)
    return [
        lines[index]
        for row in rows
        for index in sorted(row, key=lambda index: level[index][:, 0].min())
    ]


def words_of(line: Line) -> list[RawDetection]:
    """Split a line into words, each with the share of its box that its letters would take."""
    corners, text, confidence = line
    words = text.split()
    edges = np.cumsum([0, *(_width(letter) for letter in " ".join(words))])
    found, start = list[RawDetection](), 0
    for word in words:
        if any(map(str.isalnum, word)):
            shares = edges[[start, start + len(word)], None] / edges[-1]
            points = np.concatenate([a + shares * (b - a) for a, b in corners[[[0, 1], [3, 2]]]])
            found.append(([*points.min(0), *points.max(0)], confidence, word))
        start += len(word) + 1
    return found


@cache
def _width(letter: str) -> float:
    """Return a letter's width in a plain font. One that the font lacks counts as an n."""
    drawn = letter if letter.isascii() else "n"
    return max(1.0, ImageFont.load_default(20).getlength(drawn))
