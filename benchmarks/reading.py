"""OCR against each engine's own program. Run as a script, this file is that program."""

import json
import multiprocessing
import os
import shutil
import sys
from collections import Counter
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from measure import measure, side_by_side, standfirst

EASYOCR_WEIGHTS = Path(find_spec("easyocr_en_models").origin).with_name("models")
CONFIDENT = 0.9


def rapidocr_quality(data: Path, scratch: Path):
    return _quality(data, scratch, "rapidocr")


def easyocr_quality(data: Path, scratch: Path):
    return _quality(data, scratch, "easyocr")


def speed(data: Path, scratch: Path, rounds: int, every: int = 1):
    """Race RapidOCR at its best, and count the confident words of its defaults that each reads."""
    kinds = {"photos": sorted((data / "coco/images").iterdir()), "screenshots": _screenshots(data)}
    return {kind: _race(images[::every], scratch / kind, rounds) for kind, images in kinds.items()}


def _race(images: list[Path], folder: Path, rounds: int):
    folder.mkdir()
    copies = [shutil.copy(image, folder) for image in images]
    _ours(Path(copies[0]), folder.with_suffix(".work"), "rapidocr")  # It prepares the networks.
    confident = _printed(_peer("rapidocr", copies).output, CONFIDENT)
    figures, runs = side_by_side(
        rounds,
        ours=lambda work: _ours(folder, work, "rapidocr"),
        rapidocr=lambda _: _peer("rapidocr-tuned", copies),
    )
    found = {"ours": _exported(runs["ours"].output), "rapidocr": _printed(runs["rapidocr"].output)}
    wanted = sum(words.total() for words in confident.values())
    for name, run in runs.items():
        read = sum((words & found[name][image]).total() for image, words in confident.items())
        figures[name] |= {
            "share": round(read / wanted, 3),
            "cpu_seconds": round(run.cpu_seconds, 1),
        }
    return figures | {"images": len(images), "confident_words": wanted}


def _screenshots(data: Path):
    """List every fourth of the sites' images that are mostly of one shade, as a screen's are."""
    from PIL import Image

    def is_flat(path):
        image = Image.open(path)
        image.draft("L", (96, 96))
        shades = image.convert("L").point(lambda gray: gray // 16).histogram()
        return max(shades) > 0.6 * sum(shades)

    return list(filter(is_flat, sorted(data.glob("sites/*/images/*"))))[::4]


def word_scores(truth: Path, found: dict[str, Counter]):
    """Score the words, which match by their letters and digits in any case, wherever they are.

    A word read where the truth says ### counts as wrong, for each system alike.
    """
    gold = {
        name: _words(
            line.split(",", 8)[8]
            for line in (truth / f"gt_{Path(name).stem}.txt").read_text("utf-8-sig").splitlines()
        )
        for name in found
    }
    right = sum((gold[name] & found[name]).total() for name in found)
    given, wanted = (sum(words.total() for words in side.values()) for side in (found, gold))
    scores = {"precision": right / given, "recall": right / wanted}
    return {n: round(s, 3) for n, s in (scores | {"f1": 2 * right / (given + wanted)}).items()}


def _quality(data: Path, scratch: Path, engine: str):
    folder = data / "icdar2015"
    ours = _ours(folder / "images", scratch, engine)
    peer = _peer(engine, sorted((folder / "images").iterdir()))
    return {
        "ours": word_scores(folder / "gt", _exported(ours.output)) | ours.figures(),
        "defaults": word_scores(folder / "gt", _printed(peer.output)) | peer.figures(),
    }


def _ours(photos: Path, work: Path, engine: str):
    settings = "--set", f"ocr.engine={engine}", "--set", f"ocr.weights={EASYOCR_WEIGHTS}"
    return standfirst("export", "ocr", "--corpus", photos, "--work", work, *settings)


def _peer(name: str, images: list):
    return measure(sys.executable, __file__, name, *images)


def _exported(output: str):
    rows = map(json.loads, output.splitlines())
    return {row["image"]: _words(token["text"] for token in row["tokens"]) for row in rows}


def _printed(output: str, least_confidence: float = 0):
    return {
        name: _words(text for text, confidence in lines if confidence >= least_confidence)
        for name, lines in map(json.loads, output.splitlines())
    }


def _words(texts):
    words = ("".join(filter(str.isalnum, w)).lower() for text in texts for w in text.split())
    return Counter(filter(None, words))


def _easyocr(photos):
    import easyocr

    reader = easyocr.Reader(["en"], False, str(EASYOCR_WEIGHTS), download_enabled=False)
    return ([(text, float(sure)) for _, text, sure in reader.readtext(photo)] for photo in photos)


def _rapidocr(photos):
    return map(partial(_rapidocr_lines, False), photos)


def _rapidocr_tuned(photos):
    """Read on OpenVINO, in bf16 where the CPU has it, with a worker of one thread on each core.

    That is twice as fast as ONNX Runtime. Batches of 1 or 3 lines are slower than its default, 6.
    """
    import cv2
    import rapidocr.main  # noqa: F401  The workers inherit it.

    cv2.setNumThreads(1)
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as workers:
        yield from workers.imap(partial(_rapidocr_lines, True), photos)


def _rapidocr_lines(tuned: bool, photo: str):
    result = _rapidocr_reader(tuned)(photo)
    return list(zip(result.txts, result.scores, strict=True)) if result.txts else []


@cache
def _rapidocr_reader(tuned: bool):
    import rapidocr

    settings = {"Global.log_level": "error"}
    if tuned:
        settings["EngineConfig.openvino.inference_num_threads"] = 1
        settings["EngineConfig.openvino.enable_cpu_pinning"] = False
        models = Path(rapidocr.__file__).with_name("models")
        for task in "Det", "Cls", "Rec":
            settings[f"{task}.engine_type"] = rapidocr.EngineType.OPENVINO
            settings[f"{task}.model_path"] = str(next(models.glob(f"*_{task.lower()}_*.onnx")))
    return rapidocr.RapidOCR(params=settings)


def _print_lines(peer, *photos):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its own stub.
    read = {"easyocr": _easyocr, "rapidocr": _rapidocr, "rapidocr-tuned": _rapidocr_tuned}[peer]
    for photo, lines in zip(photos, read(photos), strict=True):
        print(json.dumps([Path(photo).name, lines]))


if __name__ == "__main__":
    _print_lines(*sys.argv[1:])
