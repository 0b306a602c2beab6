"""The `vision` stage. Run as a script, this file is one of its peers."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from measure import measure, side_by_side, standfirst
from peak import share_of_peak, transformer_operations

SIGLIP, FOR_PEERS, FOR_BLIP2 = "google/siglip-base-patch16-224", 128, 8


def siglip(data: Path, scratch: Path, rounds: int, count: int = 320):
    """Whole commands on full-size JPEG files, but for OpenVINO, of which only the model counts."""
    photos = _copies(data, scratch / "photos", count)

    def peer(name):
        return measure(sys.executable, __file__, name, SIGLIP, *photos[:FOR_PEERS])

    figures, _ = side_by_side(
        rounds,
        ours=lambda work: standfirst(
            "run", "vision", "--corpus", scratch / "photos", "--work", work
        ),
        transformers=lambda _: peer("siglip").scaled(count / FOR_PEERS),
        openvino=lambda _: peer("openvino").working().scaled(count / FOR_PEERS),
    )
    operations = count * transformer_operations(196, 768, 12)
    return figures | {
        "share_of_peak": share_of_peak(operations, figures["ours"]["seconds"], "int8", "bf16")
    }


def siglip_quality(data: Path, scratch: Path):
    """The default precision against fp32: embeddings, and a caption's pick among five photos."""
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
    return {"cosine": _cosine(*embeddings), "same_picks": np.mean(np.equal(*picks))}


def blip2(data: Path, scratch: Path, rounds: int):
    """ViT-g and the Q-Former at full size with random weights, without loading."""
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

    def contestant(name):
        return lambda _: measure(
            sys.executable, __file__, name, scratch / "model", *photos
        ).working()

    figures, runs = side_by_side(
        rounds, ours=contestant("auto"), int8=contestant("int8"), transformers=contestant("blip2")
    )
    tokens = {name: run.rows()[0] for name, run in runs.items()}
    operations = FOR_BLIP2 * transformer_operations(257, 1408, 39, 6144 / 1408)
    return figures | {
        "cosine": {
            name: _cosine(tokens[name], tokens["transformers"]) for name in ("ours", "int8")
        },
        "share_of_peak": share_of_peak(operations, figures["ours"]["seconds"], "bf16"),
    }


def _copies(data: Path, folder: Path, count: int):
    """Bytes after a JPEG's end make it a new image to the store."""
    folder.mkdir()
    originals = sorted((data / "coco/images").iterdir())
    for number in range(count):
        content = originals[number % len(originals)].read_bytes()
        (folder / f"{number:04}.jpg").write_bytes(content + str(number).encode())
    return sorted(folder.iterdir())


def _cosine(first, second):
    first, second = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (first, second))
    return round(float((first * second).sum(-1).mean()), 5)


def _contestant(name, folder, *photos):
    import torch
    import transformers as tf
    from PIL import Image

    processor = tf.AutoImageProcessor.from_pretrained(folder)

    def pixels(some):
        return processor(
            [Image.open(p).convert("RGB") for p in some], return_tensors="pt"
        ).pixel_values

    batches = (pixels(photos[at : at + 8]) for at in range(0, len(photos), 8))
    if name in ("auto", "int8"):
        from standfirst.pipeline.vision.towers import ImageTower

        tower = ImageTower(Path(folder), name, 0)
        encode = lambda batch: tower(list(batch))[0]  # noqa: E731
    elif name == "blip2":
        model = tf.Blip2VisionModelWithProjection.from_pretrained(folder)
        encode = lambda batch: model.qformer(  # noqa: E731
            query_embeds=model.query_tokens.expand(len(batch), -1, -1),
            encoder_hidden_states=model.vision_model(batch)[0],
        )[0]
    else:
        encode = tf.SiglipVisionModel.from_pretrained(folder, return_dict=True)
    if name == "openvino":
        sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its own stub.
        import openvino

        batches = list(batches)
        converted = openvino.convert_model(encode, example_input=batches[0], input=batches[0].shape)
        encode = openvino.compile_model(converted, "CPU")  # It takes bf16 where the CPU has it.
        encode(batches[0])
    started = time.perf_counter()
    with torch.inference_mode():
        outputs = list(map(encode, batches))
    seconds = time.perf_counter() - started
    print(outputs[0].tolist() if isinstance(outputs[0], torch.Tensor) else [], seconds, sep="\n")


if __name__ == "__main__":
    _contestant(*sys.argv[1:])
