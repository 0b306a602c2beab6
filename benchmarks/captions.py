"""M4C: on Flickr8k, on the constructed set of faces and signs, and its speed."""

import json
import shutil
import time
from pathlib import Path
from statistics import median

from constructed import DLIB, write_captions
from measure import assignments, standfirst


def flickr(data: Path, scratch: Path):
    given = "--corpus", data / "flickr8k", "--work", scratch, "--recipe", "small", "--json"
    features = standfirst("run", "regions", *given)
    training = standfirst("train", "--task", "caption", *given)
    scores = json.loads(standfirst("eval", "--task", "caption", *given).output)
    return scores | {"features": features.figures(), "training": training.figures()}


def special_tokens(data: Path, scratch: Path):
    """Rerun the poster's Table 1, and count how much of what the detectors got right was copied.

    Plain M4C has no face tokens and no name in its vocabulary: it names nobody by construction.
    """
    corpus = write_captions(data, scratch)
    truth = {row["images"][0]: row for row in map(json.loads, corpus.read_text().splitlines())}
    given = "--corpus", corpus, "--work", scratch / "work", "--gallery", scratch / "gallery"
    given += "--recipe", "small", *assignments(DLIB), "--json"
    faces, words = (
        {row["image"]: row for row in standfirst("export", stage, *given).rows()}
        for stage in ("faces", "ocr")
    )
    figures = {}
    for model in "m4c", "m4c+st":
        chosen = "--task", "caption", *given, "--set", f"caption.model={model}"
        standfirst("train", *chosen)
        (scores,) = standfirst("eval", *chosen).rows()
        names, read = [], []
        for row in map(json.loads, Path(scores["predictions"]).read_text().splitlines()):
            image, caption = row["image"], row["caption"]
            who, what = truth[image]["who"], truth[image]["what"].split()
            if who and who in [face["name"] for face in faces[image]["faces"]]:
                names.append(who in caption)
            tokens = [token["text"] for token in words[image]["tokens"]]
            read += [word in caption.rstrip(".").split() for word in what if word in tokens]
        figures[model] = scores | {
            "names": [sum(names), len(names)],
            "words": [sum(read), len(read)],
        }
    return figures


def naming(data: Path, scratch: Path):
    """Name LFW's faces with three gallery photos a person, and then with each person left out."""
    people, gallery = sorted((data / "faces/lfw").iterdir()), scratch / "gallery"
    for person in people:
        (gallery / person.name).mkdir(parents=True)
        for photo in sorted(person.iterdir())[:3]:
            shutil.copyfile(photo, gallery / person.name / photo.name)

    def names():
        given = "--corpus", data / "faces/lfw", "--work", scratch / "work", "--gallery", gallery
        rows = standfirst("export", "faces", *given, *assignments(DLIB)).rows()
        return {row["image"]: {face["name"] for face in row["faces"]} - {None} for row in rows}

    others = {image: found for image, found in names().items() if not (gallery / image).exists()}
    figures = {
        "others": len(others),
        "named": sum(image.split("/")[0] in found for image, found in others.items()),
        "misnamed": sum(bool(found - {image.split("/")[0]}) for image, found in others.items()),
        "strangers_named": 0,
    }
    for person in people:
        (gallery / person.name).rename(scratch / "aside")
        theirs = [found for image, found in names().items() if image.startswith(person.name)]
        figures["strangers_named"] += sum(map(bool, theirs))
        (scratch / "aside").rename(gallery / person.name)
    return figures


def decoding(data: Path, scratch: Path, rounds: int):
    """Time M4C at its default size with random weights, so that each caption has all 30 steps.

    Without a cache, each step runs the transformer over all inputs and all steps so far."""
    import torch

    from standfirst.data.settings.captions import CaptionSettings
    from standfirst.model.m4c.examples import Scene
    from standfirst.model.m4c.network import M4C
    from standfirst.model.m4c.words import END, START

    def uncached(scenes):
        answers = torch.full((len(scenes), 1), START)
        for _ in range(30):
            memory = model.encode(scenes)
            best = model.choose(memory, model.advance(memory, answers), answers)
            answers = torch.cat([answers, best], 1)
        return answers[:, 1:].tolist()

    torch.manual_seed(0)
    model, figures = M4C(768, 904, 5000, 2, CaptionSettings()).eval().requires_grad_(False), {}
    model.vocabulary.bias[END] = -100
    for name, images, objects, tokens in ("default", 16, 5, 4), ("paper", 4, 100, 20):
        shapes = (objects, 768), (objects, 4), (tokens, 768), (tokens, 4), (tokens, 904)
        origins = torch.stack([torch.ones(tokens).long(), torch.arange(tokens)], 1).numpy()
        arrays = ([torch.randn(shape).numpy() for shape in shapes] for _ in range(images))
        scenes = [Scene(*parts[:2], [""] * tokens, *parts[2:], origins) for parts in arrays]
        times, answers = {model.generate: [], uncached: []}, []
        for decode in list(times) * rounds:
            started = time.perf_counter()
            answers.append(decode(scenes))
            times[decode].append(time.perf_counter() - started)
        ours, peer = map(median, times.values())
        figures[name] = {
            "times_ours": round(peer / ours, 1),
            "same_tokens": answers[0] == answers[1],
        }
    return figures
