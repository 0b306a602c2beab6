"""InsightFace: SCRFD finds faces and ArcFace embeds them. No other model of a pack is opened."""

import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from standfirst.data.errors import one_line
from standfirst.pipeline.detectors.detector import Pixels, RawDetection, engine_imports
from standfirst.pipeline.detectors.onnx_session import open_session
from standfirst.runtime.weights import ModelUnavailable

_PACK = "buffalo_l"
_OTHER_MODELS = re.compile(r"gender|(?<![a-z])age|2d106|1k3d68|swap", re.IGNORECASE)
_DETECTOR_OUTPUTS, _ALIGNED = (9, 15), [3, 112, 112]


def weight_files(weights: str, download: bool) -> list[Path]:
    """`weights` is a folder, or the name of one of InsightFace's own packs."""
    folder = Path(weights or _PACK)
    if not folder.is_absolute() and re.fullmatch(r"\w+", str(folder)):
        folder = Path.home() / ".insightface/models" / folder
        if not folder.exists():
            _fetch(folder, download)
    files = [path for path in sorted(folder.rglob("*.onnx")) if not _OTHER_MODELS.search(path.name)]
    if not files:
        raise ModelUnavailable(f"faces.weights: {folder} is not a folder of ONNX models")
    return files


def _fetch(folder: Path, download: bool) -> None:
    try:
        if not download:
            raise FileNotFoundError("it is not downloaded yet")
        with engine_imports():
            from insightface.utils import storage
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as root, redirect_stdout(sys.stderr):
            Path(storage.download("models", folder.name, root=root)).rename(folder)
    except (OSError, RuntimeError) as error:
        raise ModelUnavailable(
            f"cannot get InsightFace's {folder.name} ({one_line(error)[:80]}): copy it to this "
            "machine and pass --set faces.weights=FOLDER, or use --set faces.engine=dlib"
        ) from None


class Finder:
    def __init__(self, files: Sequence[Path]) -> None:
        sessions = {str(path): open_session(path) for path in files}
        from insightface.model_zoo import SCRFD, ArcFaceONNX

        detectors = [p for p, s in sessions.items() if len(s.get_outputs()) in _DETECTOR_OUTPUTS]
        embedders = [p for p, s in sessions.items() if s.get_inputs()[0].shape[1:] == _ALIGNED]
        if len(detectors) != 1 or len(embedders) != 1:
            raise ModelUnavailable(
                f"faces.weights must hold one SCRFD detector with landmarks and one ArcFace model, "
                f"but {files[0].parent} has {len(detectors)} and {len(embedders)}"
            )
        self.detector = SCRFD(detectors[0], sessions[detectors[0]], static_shape_sessions=False)
        self.embedder = ArcFaceONNX(embedders[0], sessions[embedders[0]])

    def __call__(self, pixels: Pixels) -> list[RawDetection]:
        from insightface.utils.face_align import norm_crop

        bgr, faces = np.ascontiguousarray(pixels[..., ::-1]), []
        boxes, landmarks = self.detector.detect(bgr)
        if not len(boxes):  # SCRFD misses a face that fills the frame, as in a passport photo.
            rim = max(bgr.shape) // 2
            if rim < min(bgr.shape[:2]):
                boxes, landmarks = self.detector.detect(np.pad(bgr, [(rim,) * 2] * 2 + [(0, 0)]))
                boxes[:, :4] -= rim
                landmarks -= rim
        for box, points in zip(boxes, landmarks, strict=True):
            (embedding,) = self.embedder.get_feat(norm_crop(bgr, points))
            faces.append((box[:4], box[4], (embedding / np.linalg.norm(embedding)).tolist()))
        return faces
