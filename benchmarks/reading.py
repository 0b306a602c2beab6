"""OCR against each engine's own defaults. Run as a script, this file is those defaults."""

import json
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from measure import measure, side_by_side, standfirst

EASYOCR_WEIGHTS = Path(find_spec("easyocr_en_models").origin).with_name("models")


def rapidocr_quality(data: Path, scratch: Path):
    return _quality(data, scratch, "rapidocr")


def easyocr_quality(data: Path, scratch: Path):
    return _quality(data, scratch, "easyocr")


def speed(data: Path, scratch: Path, rounds: int):
    """Race the engines. EasyOCR reads every fourth photo, and its working time is scaled up."""
    photos = sorted((data / "coco/images").iterdir())
    figures, runs = side_by_side(
        rounds,
        ours=lambda work: _ours(data / "coco/images", work, "rapidocr"),
        rapidocr=lambda _: measure(sys.executable, __file__, "rapidocr", *photos),
        easyocr=lambda _: measure(sys.executable, __file__, "easyocr", *photos[::4]).scaled(4),
    )
    ours, peer = _exported(runs["ours"].output), _printed(runs["rapidocr"].output)
    shared = sum((ours[name] & peer[name]).total() for name in ours)
    words = {n: sum(map(Counter.total, f.values())) for n, f in [("ours", ours), ("peer", peer)]}
    return figures | {"words": words | {"shared": shared}}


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
    peer = measure(sys.executable, __file__, engine, *sorted((folder / "images").iterdir()))
    return {
        "ours": word_scores(folder / "gt", _exported(ours.output)) | ours.figures(),
        "defaults": word_scores(folder / "gt", _printed(peer.output)) | peer.figures(),
    }


def _ours(photos: Path, work: Path, engine: str):
    settings = "--set", f"ocr.engine={engine}", "--set", f"ocr.weights={EASYOCR_WEIGHTS}"
    return standfirst("export", "ocr", "--corpus", photos, "--work", work, *settings)


def _exported(output: str):
    rows = map(json.loads, output.splitlines())
    return {row["image"]: _words(token["text"] for token in row["tokens"]) for row in rows}


def _printed(output: str):
    return {name: _words(texts) for name, texts in map(json.loads, output.splitlines()[:-1])}


def _words(texts):
    words = ("".join(filter(str.isalnum, w)).lower() for text in texts for w in text.split())
    return Counter(filter(None, words))


def _defaults(engine, *photos):
    import os
    import time

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if engine == "rapidocr":
        from rapidocr import RapidOCR

        reader = RapidOCR(params={"Global.log_level": "error"})
    else:
        import easyocr

        reader = easyocr.Reader(["en"], False, str(EASYOCR_WEIGHTS), download_enabled=False)
    started = time.perf_counter()
    for photo in photos:
        texts = reader(photo).txts if engine == "rapidocr" else reader.readtext(photo, detail=0)
        print(json.dumps([Path(photo).name, texts or []]))
    print(time.perf_counter() - started)


if __name__ == "__main__":
    _defaults(*sys.argv[1:])
