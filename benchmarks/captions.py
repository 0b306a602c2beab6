"""M4C: on Flickr8k, on the constructed set of faces and signs, and its speed."""

import json
import shutil
from pathlib import Path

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
