"""The pretrained captioner, beside the same model with its plain prompt and greedy decoding.

Prompts and rules were chosen on Flickr8k's validation photos, and on the images of the other sets
whose file name has an even SHA-1. These figures are of the rest.
"""

import hashlib
import json
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
from constructed import DLIB
from measure import assignments, standfirst

_PLAIN_TOKENS = 48


def flickr(data: Path, scratch: Path):
    photos, references = _flickr(data)
    return _cider(references, ours=ours(photos, scratch), plain=plain(photos))


def precision(data: Path, scratch: Path, split: str = "test"):
    """Compare the default precision with fp32, on 200 photos of a split. The model is untuned."""
    photos, references = (values[:200] for values in _flickr(data, split))
    default = ours(photos, scratch)
    exact = ours(photos, scratch, "--set", "caption.pretrained_precision=fp32")
    same = sum(first == second for first, second in zip(default, exact, strict=True))
    return _cider(references, default=default, fp32=exact) | {"same_captions": same}


def wikipedia(data: Path, scratch: Path):
    rows = map(json.loads, (data / "alt_text/pairs.jsonl").read_text().splitlines())
    alt = {data / "alt_text" / row["image"]: row["alt"] for row in rows}
    images = held_out(alt)
    references = [[alt[image]] for image in images]
    return _cider(references, ours=ours(images, scratch), plain=plain(images))


def names(data: Path, scratch: Path):
    """Caption LFW with a gallery of three other photos a person, and with none."""
    photos, gallery = [], scratch / "gallery"
    for person in sorted((data / "faces/lfw").iterdir()):
        (gallery / person.name).mkdir(parents=True)
        for photo in sorted(person.iterdir())[:3]:
            shutil.copyfile(photo, gallery / person.name / photo.name)
        photos += held_out(sorted(person.iterdir())[3:])
    given = "--gallery", gallery, *assignments(DLIB)
    captions = ours(photos, scratch, *given)
    faces = standfirst("export", "faces", "--corpus", scratch / "images", "--work", scratch, *given)
    recognised = {row["image"] for row in faces.rows() if any(f["name"] for f in row["faces"])}
    people = [photo.parent.name.replace("_", " ") for photo in photos]
    others = [text.replace(name, "") for name, text in zip(people, captions, strict=True)]
    return {
        "photos": len(photos),
        "recognised": len(recognised),
        "named": sum(name in text for name, text in zip(people, captions, strict=True)),
        "named_in_place": sum(text.startswith(" ") for text in others),
        "other_capitals_or_digits": sum(map(_has_name_or_number, others)),
        "without_gallery": sum(
            map(_has_name_or_number, ours(photos, scratch, "--gallery", "none"))
        ),
    }


def signs(data: Path, scratch: Path):
    """Count quoted words that are in ICDAR's ground truth, which leaves out hard-to-read ones."""
    photos = held_out((data / "icdar2015/images").iterdir())
    figures = {"photos": len(photos)}
    for name, captions in ("ours", ours(photos, scratch)), ("plain", plain(photos)):
        checks = []
        for photo, caption in zip(photos, captions, strict=True):
            lines = (data / f"icdar2015/gt/gt_{photo.stem}.txt").read_text("utf-8-sig").splitlines()
            truth = _words(" ".join(line.split(",", 8)[-1] for line in lines))
            quoted = _words(" ".join(re.findall('"(.*?)"', caption)))
            checks.append([word in truth for word in quoted])
        figures[name] = {
            "quoted": sum(map(len, checks)),
            "right": sum(map(sum, checks)),
            "photos_with_a_right_word": sum(map(any, checks)),
        }
    return figures


def sites(data: Path, scratch: Path):
    images = held_out(data.glob("sites/*/images/*"))[:100]
    captions = ours(images, scratch)
    sentence = re.compile(r'[A-Z](?:[^."]|"[^"]*")+\.')
    return {
        "images": len(images),
        "one_sentence": sum(bool(sentence.fullmatch(text)) for text in captions),
        "longest": max(map(len, captions)),
        "captions": dict(zip((image.name for image in images), captions, strict=True)),
    }


def tuning(data: Path, scratch: Path):
    given = "--task", "caption", "--corpus", data / "flickr8k", "--work", scratch, "--json"
    before = standfirst("eval", *given)
    training = standfirst("train", *given, "--set", "caption.model=lora")
    after = standfirst("eval", *given)
    return {
        "before": before.rows()[0]["cider"],
        "after": after.rows()[0]["cider"],
        "captioning": before.figures(),
        "training": training.figures(),
    }


def memory(data: Path, scratch: Path):
    """Compare the peak memory of captioning 100 photos and 1,000."""
    photos = sorted((data / "flickr8k/images").iterdir())
    return {count: standfirst("caption", *photos[:count]).figures() for count in (100, 1000)}


def held_out(paths):
    hashes = {hashlib.sha1(path.name.encode()).hexdigest(): path for path in paths}
    return [path for digest, path in sorted(hashes.items()) if int(digest, 16) % 2]


def ours(images, scratch: Path, *options):
    (scratch / "images").mkdir(exist_ok=True)
    for image in images:
        shutil.copyfile(image, scratch / "images" / image.name)
    rows = standfirst("caption", scratch / "images", "--work", scratch, "--json", *options).rows()
    captions = {row["image"]: row["caption"] for row in rows}
    return [captions[image.name] for image in images]


def plain(images):
    """Ask the model, untiled as ours is, and keep whatever it answers."""
    import torch

    from standfirst.data.images import decode_image
    from standfirst.model.alt_text.captioner import DESCRIBE
    from standfirst.runtime.precision import autocast

    model, captions = _model(), []
    for start in range(0, len(images), 32):
        seen = model.see([decode_image(i.read_bytes(), 512) for i in images[start : start + 32]])
        inputs = model.inputs(seen, [model.prompt(DESCRIBE)] * len(seen))
        with torch.no_grad(), autocast(model.precision, model.device):
            tokens = model.network.generate(**inputs, max_new_tokens=_PLAIN_TOKENS)
        answers = tokens[:, inputs["input_ids"].shape[1] :]
        captions += model.tokenizer.batch_decode(answers, skip_special_tokens=True)
    return captions


@cache
def _model():
    from standfirst.data.settings.captions import CaptionSettings
    from standfirst.model.alt_text.vision_language import VisionLanguageModel
    from standfirst.model.captioners import pretrained_folder

    model = VisionLanguageModel(pretrained_folder(CaptionSettings().pretrained), "auto")
    model.freeze(skip="$^")
    return model


def _flickr(data: Path, split: str = "test"):
    annotations = json.loads((data / f"flickr8k/captions_{split}.json").read_text())
    references = {image["id"]: [] for image in annotations["images"]}
    for annotation in annotations["annotations"]:
        references[annotation["image_id"]].append(annotation["caption"])
    photos = [data / "flickr8k/images" / image["file_name"] for image in annotations["images"]]
    return photos, list(references.values())


def _cider(references, **captions):
    """Score two lists of captions, and the first one's gain over the second."""
    from standfirst.model.metrics.captions import CaptionScorer
    from standfirst.model.metrics.statistics import interval

    scorer = CaptionScorer(references, [])
    scores = {name: np.array(scorer(texts)[1]) for name, texts in captions.items()}
    scores["gain"] = np.subtract(*scores.values())
    figures = {name: [round(each.mean(), 1), interval(each)] for name, each in scores.items()}
    return {"images": len(references), **figures}


def _has_name_or_number(caption: str) -> bool:
    return bool(re.search(r"[A-Z\d]", re.sub('".*?"', "", caption)[1:]))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
