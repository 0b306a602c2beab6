"""InsightFace: SCRFD finds faces and ArcFace embeds them. No other model of a pack is opened."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from standfirst.data.errors import one_line
from standfirst.data.store.atomic import atomic, locked
from standfirst.pipeline.detectors.close_ups import missed_close_ups
from standfirst.pipeline.detectors.detector import Pixels, RawDetection, engine_imports
from standfirst.pipeline.detectors.onnx_session import open_session
from standfirst.runtime.downloads import DownloadFailed, download_file
from standfirst.runtime.weights import ModelUnavailable

_PACK = "buffalo_l"
SHA256 = {_PACK: "80ffe37d8a5940d59a7384c201a2a38d4741f2f3c51eef46ebb28218a7b0ca2f"}  # of its zip
_OTHER_MODELS = re.compile(r"gender|(?<![a-z])age|2d106|1k3d68|swap", re.IGNORECASE)
_DETECTOR_OUTPUTS, _ALIGNED = (9, 15), [3, 112, 112]


def weight_files(weights: str, download: bool) -> list[Path]:
    """List the models in `weights`: a folder, or the name of one of InsightFace's own packs."""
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
        with (
            locked(folder.with_suffix(".lock")),
            tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
        ):
            if folder.exists():  # Another process has fetched it meanwhile.
                return
            archive = Path(scratch, f"{folder.name}.zip")
            url = storage.model_zoo_download_url(archive.name)
            download_file(url, archive, SHA256.get(folder.name))
            with atomic(folder) as unpacked, ZipFile(archive) as pack:
                pack.extractall(unpacked)
    except (BadZipFile, DownloadFailed, OSError) as error:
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
        faces = self._find(pixels)
        return faces + missed_close_ups(self._find, pixels, faces)

    def _find(self, pixels: Pixels) -> list[RawDetection]:
        from insightface.utils.face_align import norm_crop

        bgr = np.ascontiguousarray(pixels[..., ::-1])
        boxes, landmarks = self.detector.detect(bgr)
        faces = []
        for box, points in zip(boxes, landmarks, strict=True):
            (embedding,) = self.embedder.get_feat(norm_crop(bgr, points))
            faces.append((box[:4], box[4], (embedding / np.linalg.norm(embedding)).tolist()))
        return faces
