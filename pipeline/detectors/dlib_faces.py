"""dlib's HOG detector and ResNet embedding, whose weights are free for any use."""

import math
from collections.abc import Sequence
from pathlib import Path

from standfirst.data.errors import StandfirstError, one_line
from standfirst.pipeline.detectors.close_ups import missed_close_ups
from standfirst.pipeline.detectors.detector import Pixels, RawDetection
from standfirst.runtime.weights import ModelUnavailable

_FILES = "shape_predictor_5_face_landmarks.dat", "dlib_face_recognition_resnet_model_v1.dat"
_LEAST_MARGIN = 0.1  # of the detector's classifier, which at 0 takes badges for faces
_ENLARGED_BELOW = 800  # pixels on the long side; the detector sees no face under 80


def weight_files(weights: str, download: bool) -> list[Path]:
    """Find dlib's two models anywhere under the folder `weights`."""
    found = []
    if weights:
        for name in _FILES:
            found += sorted(Path(weights).rglob(name))[:1]
    if len(found) < len(_FILES):
        raise ModelUnavailable(
            f"dlib needs a folder with {' and '.join(_FILES)}: unpack them from "
            "github.com/davisking/dlib-models, and pass --set faces.weights=FOLDER"
        )
    return found


class Finder:
    def __init__(self, files: Sequence[Path]) -> None:
        try:
            import dlib
        except ImportError:
            raise StandfirstError("faces.engine=dlib needs: pip install '.[dlib]'") from None
        self.detector = dlib.get_frontal_face_detector()
        try:
            self.landmarks = dlib.shape_predictor(str(files[0]))
            self.embedder = dlib.face_recognition_model_v1(str(files[1]))
        except RuntimeError as error:
            raise ModelUnavailable(f"cannot load {files[0].parent}: {one_line(error)}") from None

    def __call__(self, pixels: Pixels) -> list[RawDetection]:
        enlargements = 1 if max(pixels.shape) < _ENLARGED_BELOW else 0
        faces = self._find(pixels, enlargements)
        return faces + missed_close_ups(self._find, pixels, faces)

    def _find(self, pixels: Pixels, enlargements: int = 0) -> list[RawDetection]:
        pixels = pixels.copy()  # dlib takes only writable arrays.
        boxes, margins, _ = self.detector.run(pixels, enlargements, _LEAST_MARGIN)
        return [
            (
                [box.left(), box.top(), box.right(), box.bottom()],
                1 / (1 + math.exp(-margin)),
                list(self.embedder.compute_face_descriptor(pixels, self.landmarks(pixels, box))),
            )
            for box, margin in zip(boxes, margins, strict=True)
        ]
