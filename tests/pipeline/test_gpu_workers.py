"""What keeps each worker on its own GPU, as far as a machine with none can show it."""

import easyocr
import numpy as np
import onnxruntime
import pytest
import torch
from detectors import EASYOCR_WEIGHTS, sign
from torch.nn import DataParallel

from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors import easy_ocr, rapid_ocr
from standfirst.pipeline.stages import faces, ocr


def test_easyocr_is_not_spread_over_all_gpus(monkeypatch):
    real = easyocr.Reader
    # EasyOCR takes all but the string "cpu" for a GPU.
    monkeypatch.setattr(
        easyocr, "Reader", lambda *a, **k: real(*a, **k | {"gpu": torch.device("cpu")})
    )
    read = easy_ocr.Reader(OcrSettings(engine="easyocr", weights=str(EASYOCR_WEIGHTS)))
    assert not isinstance(read.reader.detector, DataParallel)
    assert not isinstance(read.reader.recognizer, DataParallel)
    pixels = np.asarray(sign({"Bread": (20, 10)}, (160, 64))[0])
    assert [text for _, text, _ in read(pixels)] == ["Bread"]


@pytest.mark.parametrize("worker", [0, 3])
def test_onnx_runtime_is_given_its_workers_gpu(monkeypatch, worker):
    real, asked = onnxruntime.InferenceSession, []

    def session(path, options, providers):
        asked.append(providers[0])
        return real(path, options, providers[1:])

    available = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(ocr, "has_gpu_build", lambda: True)
    monkeypatch.setenv("LOCAL_RANK", str(worker))
    rapid_ocr.Reader(OcrSettings())
    assert asked == [("CUDAExecutionProvider", {"device_id": worker})] * 2


def test_with_a_gpu_build_onnx_stages_get_a_process_a_gpu_and_keep_their_rows(monkeypatch):
    def stages():
        return [ocr.Ocr(OcrSettings()), faces.Faces("insightface", ()), faces.Faces("dlib", ())]

    on_cpu = stages()
    for module in ocr, faces:
        monkeypatch.setattr(module, "has_gpu_build", lambda: True)
    assert [stage.uses_model for stage in stages()] == [True, True, False]
    assert [stage.settings() for stage in stages()] == [stage.settings() for stage in on_cpu]
