"""Our steps around RapidOCR's networks, against its own code and ONNX Runtime."""

import os

import cv2
import numpy as np
import pytest
from detectors import sign
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors.rapid_networks import compiled_networks, onnx_networks
from standfirst.pipeline.detectors.text_boxes import line_boxes
from standfirst.pipeline.stages.ocr import Ocr, is_compiled

LINES = [f"Line {number} says that the harbour bridge opens in March" for number in range(12)]
RECTANGLES = st.tuples(
    st.tuples(st.integers(0, 320), st.integers(0, 192)),
    st.tuples(st.integers(1, 120), st.integers(1, 24)),
    st.just(0) | st.integers(-40, 40),
)


def page():
    image = Image.new("RGB", (640, 480), "white")
    ImageDraw.Draw(image).text(
        (9, 9), "\n".join(LINES), "navy", ImageFont.load_default(22), spacing=14
    )
    return image


@given(st.lists(RECTANGLES, max_size=4))
def test_boxes_are_rapidocrs_to_a_pixel(rectangles):
    heat = np.zeros((192, 320), np.float32)
    for rectangle in rectangles:
        cv2.fillPoly(heat, [cv2.boxPoints(rectangle).astype(np.int32)], 0.9)
    outlines = DBPostProcess(box_thresh=0.48, unclip_ratio=1.6, use_dilation=True)
    theirs, _ = outlines(heat[None, None], (150, 250))
    ours = line_boxes(heat, (250, 150))
    assert len(ours) == len(theirs)
    assert all(np.abs(theirs - box).max((1, 2)).min() <= 1 for box in ours)


@pytest.mark.skipif(not is_compiled(OcrSettings()), reason="needs AVX-512")
def test_the_compiled_networks_give_what_onnx_runtime_does():
    compiled, plain = compiled_networks(), onnx_networks()
    pixels = np.asarray(page().crop((0, 0, 320, 96)))
    heat = plain.detect(pixels)
    assert heat.mean() > 0.1 and np.abs(compiled.detect(pixels) - heat).mean() < 0.003
    line = np.ascontiguousarray(pixels[:48])
    for recognise in compiled.recognise, compiled.recognise_quickly:
        assert (recognise(line).argmax(2) == plain.recognise(line).argmax(2)).mean() > 0.9


@pytest.mark.parametrize("turn", [0, 180])
def test_a_page_of_print_is_read_either_way_up(turn):
    words = Ocr(OcrSettings(enlarge=1)).detect(np.asarray(page().rotate(turn)))
    assert [text for _, _, text in words] == " ".join(LINES).split()


def test_a_cpu_that_is_limited_to_avx2_reads_a_sign(spawn, tmp_path):
    sign({"Bread": (20, 10)}, (160, 64))[0].save(tmp_path / "sign.png")
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    out, err = spawn("export", "ocr", "--corpus", "sign.png", env=limited).communicate()
    assert '"Bread"' in out, err
