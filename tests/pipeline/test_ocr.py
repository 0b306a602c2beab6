import pickle

import numpy as np
import pytest
from detectors import EASYOCR_WEIGHTS, overlap, sign
from PIL import Image

from standfirst import StandfirstError
from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors.detector import engine_imports
from standfirst.pipeline.stages.ocr import Ocr

WORDS = {"Fresh": (20, 30), "Bread": (130, 30), "today": (60, 140)}
EASYOCR = "--set", "ocr.engine=easyocr", "--set", f"ocr.weights={EASYOCR_WEIGHTS}"


@pytest.fixture
def read(cli, tmp_path):
    def run(image, *options, **saving):
        image.save(tmp_path / "sign.jpg", quality=95, **saving)
        return cli("export", "ocr", "--corpus", "sign.jpg", *options).json["tokens"]

    return run


def assert_found(tokens, boxes):
    assert [token["text"] for token in tokens] == list(boxes)
    for token in tokens:
        assert overlap(token["box"], boxes[token["text"]]) > 0.4 and token["confidence"] > 0.5


@pytest.mark.parametrize("options", [(), EASYOCR], ids=["rapidocr", "easyocr"])
def test_words_come_in_reading_order_with_their_own_boxes(read, options):
    image, boxes = sign(WORDS)
    assert_found(read(image, *options), boxes)


@pytest.mark.parametrize("orientation, turn", [(3, 180), (6, 90), (8, 270)])
def test_boxes_are_those_of_the_upright_photo(read, orientation, turn):
    image, boxes = sign(WORDS)
    exif = Image.Exif()
    exif[274] = orientation
    assert_found(read(image.rotate(turn, expand=True), exif=exif), boxes)


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_photo_that_lies_on_its_side_is_read_where_its_words_are(read, turn):
    image, boxes = sign(WORDS)
    for word, box in boxes.items():
        mask = Image.new("L", image.size)
        mask.paste(255, box)
        boxes[word] = mask.rotate(turn, expand=True).getbbox()
    assert_found(read(image.rotate(turn, expand=True)), boxes)


def test_boxes_of_a_large_photo_are_in_its_own_pixels(read):
    image, boxes = sign({"Station": (2500, 1900)}, (4200, 2800), font_size=200)
    assert_found(read(image), boxes)


@pytest.mark.parametrize("size", [(1, 1), (300, 200), (1500, 9), (9, 1500)])
def test_a_blank_image_of_any_shape_has_no_words(read, size):
    assert read(Image.new("RGB", size, "grey")) == []


def test_real_scene_text_is_read(cli, test_data):
    tokens = cli("export", "ocr", "--corpus", test_data / "icdar2015/images/img_10.jpg").json[
        "tokens"
    ]
    (volume,) = [token for token in tokens if token["text"] == "volume"]
    assert overlap(volume["box"], np.array([201, 28, 251, 48])) > 0.5


def test_missing_easyocr_weights_are_an_error_with_the_way_out(cli, tmp_path):
    sign(WORDS)[0].save(tmp_path / "sign.jpg")
    (tmp_path / "empty").mkdir()
    outcome = cli("run", "ocr", "--corpus", "sign.jpg", *EASYOCR[:3], "ocr.weights=empty")
    assert "ocr.weights=FOLDER" in outcome.error


def test_an_opencv_that_needs_libgl_gives_the_fix():
    with pytest.raises(StandfirstError, match="opencv-python-headless"), engine_imports():
        raise ImportError("libGL.so.1: cannot open shared object file: No such file or directory")


def test_a_stage_that_has_run_here_can_still_go_to_workers():
    stage, pixels = Ocr(OcrSettings()), np.asarray(sign(WORDS)[0])
    assert stage.detect(pixels) == pickle.loads(pickle.dumps(stage)).detect(pixels) != []
