"""The `vision` stage. Run as a script, this file times one tower."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from measure import measure, side_by_side, standfirst
from peak import share_of_peak, transformer_operations

SIGLIP, FOR_BLIP2 = "google/siglip-base-patch16-224", 8
PEER = Path(__file__).with_name("openvino_peer.py")


def siglip(data: Path, scratch: Path, rounds: int, count: int = 900):
    """Race whole commands on full-size JPEG files, with every model prepared beforehand.

    The cosines are to our fp32, on the 80 photos that the files repeat.
    """
    photos = _copies(data, scratch / "photos", count)
    _copies(data, scratch / "distinct", min(count, 80))
    calibration = sorted((data / "flickr8k/images").iterdir())[:32]
    measure(sys.executable, PEER, "prepare", SIGLIP, scratch, *calibration)

    def embeddings(precision):
        given = "--corpus", scratch / "distinct", "--work", scratch / "work"
        run = standfirst("export", "vision", *given, "--set", f"vision.precision={precision}")
        return [row["embedding"] for row in run.rows()]

    def peer(precision):
        files = scratch / f"{precision}.blob", scratch / f"{precision}.npy", *photos
        return lambda _: measure(sys.executable, PEER, "embed", *files)

    def ours(work):
        return standfirst("run", "vision", "--corpus", scratch / "photos", "--work", work)

    exact, found = embeddings("fp32"), {"ours": embeddings("auto")}
    figures, runs = side_by_side(rounds, ours=ours, bf16=peer("bf16"), int8=peer("int8"))
    for precision in "bf16", "int8":
        found[precision] = np.load(scratch / f"{precision}.npy")[: len(exact)].astype(float)
    for name, run in runs.items():
        figures[name] |= _cosines(found[name], exact) | {"cpu_seconds": round(run.cpu_seconds, 1)}
    operations = count * transformer_operations(196, 768, 12)
    share = share_of_peak(operations, figures["ours"]["seconds"], "int8", "bf16")
    return figures | {"share_of_peak": share}


def siglip_quality(data: Path, scratch: Path):
    """Compare the default precision with fp32: embeddings, and a caption's pick of five photos."""
    coco = json.loads((data / "flickr8k/captions_test.json").read_text())
    titles = {row["image_id"]: row["caption"] for row in coco["annotations"]}
    paths = [str(data / "flickr8k/images" / image["file_name"]) for image in coco["images"]]
    rows = [
        {"title": titles[image["id"]], "images": [paths[at - n] for n in range(5)]}
        for at, image in enumerate(coco["images"])
    ]
    (scratch / "c.jsonl").write_text("\n".join(map(json.dumps, rows)))
    embeddings, picks = [], []
    for precision in "auto", "fp32":
        given = (
            "--corpus",
            scratch / "c.jsonl",
            "--work",
            scratch,
            "--set",
            f"vision.precision={precision}",
        )
        embeddings.append(
            [row["embedding"] for row in standfirst("export", "vision", *given).rows()]
        )
        picks.append(
            [np.argmax(r["title"]) for r in standfirst("export", "teacher", *given).rows()]
        )
    return _cosines(*embeddings) | {"same_picks": np.mean(np.equal(*picks))}


def blip2(data: Path, scratch: Path):
    """Time ViT-g and the Q-Former at full size with random weights, and compare with fp32."""
    import torch
    import transformers as tf

    torch.manual_seed(0)
    config = tf.Blip2Config(vision_config={"initializer_range": 0.02})
    model = tf.Blip2VisionModelWithProjection(config)
    torch.nn.init.normal_(model.query_tokens)
    model.save_pretrained(scratch / "model")
    tf.BlipImageProcessor(size={"height": 224, "width": 224}).save_pretrained(scratch / "model")
    del model
    photos = _copies(data, scratch / "photos", FOR_BLIP2)

    runs = {
        precision: measure(sys.executable, __file__, precision, scratch / "model", *photos)
        for precision in ("fp32", "auto", "int8")
    }
    exact = runs["fp32"].rows()[0]
    return {
        precision: run.working().figures() | _cosines(run.rows()[0], exact)
        for precision, run in runs.items()
    }


def _copies(data: Path, folder: Path, count: int):
    """Write so many photos. Bytes after a JPEG's end make it a new image to the store."""
    folder.mkdir()
    originals = sorted((data / "coco/images").iterdir())
    for number in range(count):
        content = originals[number % len(originals)].read_bytes()
        (folder / f"{number:04}.jpg").write_bytes(content + str(number).encode())
    return sorted(folder.iterdir())


def _cosines(first, second):
    first, second = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (first, second))
    cosines = (first * second).sum(-1)
    return {"cosine": round(cosines.mean(), 5), "least_cosine": round(cosines.min(), 5)}


def _print_tokens(precision, folder, *photos):
    """Print the photos' tokens, and then the seconds that they took without loading."""
    from PIL import Image

    from standfirst.pipeline.vision.towers import ImageTower

    tower = ImageTower(Path(folder), precision, 0)
    started = time.perf_counter()
    tokens, _ = tower([tower.pixels(Image.open(photo).convert("RGB")) for photo in photos])
    seconds = time.perf_counter() - started
    print(tokens.tolist(), seconds, sep="\n")


if __name__ == "__main__":
    _print_tokens(*sys.argv[1:])
