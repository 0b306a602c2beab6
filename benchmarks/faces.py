"""Close-up faces in 2:1 banners, which are cut from LFW's photos and enlarged."""

import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from standfirst.data.gallery import Gallery
from standfirst.data.settings.captions import FaceSettings
from standfirst.pipeline.detectors import dlib_faces, insight_faces
from standfirst.pipeline.stages.faces import ENGINES

# The rows of a photo that a banner shows. LFW centres each face, from row 65 to row 190.
BANDS = {"whole_face": (65, 190), "brow_to_chin": (85, 175), "eyes_to_mouth": (95, 165)}
HEIGHTS = 200, 400, 600
NOSE = np.array([125, 135])
ENROLLED = 3  # photos of each person; the others make the banners


def banners(data: Path, scratch: Path):
    """The banners whose face each engine finds, and the faces that it finds where there is none.

    dlib also names each face from a gallery of five of the seven people.
    """
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from detectors import DLIB_WEIGHTS, save_insightface

    pack = save_insightface(scratch / "pack", data / "faces/scrfd.onnx")
    finders = {
        "dlib": dlib_faces.Finder(dlib_faces.weight_files(str(DLIB_WEIGHTS), False)),
        "insightface": insight_faces.Finder(insight_faces.weight_files(str(pack), False)),
    }
    people = {folder.name: sorted(folder.iterdir()) for folder in sorted(data.glob("faces/lfw/*"))}
    gallery = _gallery(finders["dlib"], dict(list(people.items())[:5]))
    figures = {engine: Counter() for engine in finders}
    for person, kind, pixels, nose in _banners(people):
        for engine, find in finders.items():
            counts = figures[engine]
            faces = [face for face in find(pixels) if _is_close_up(face[0], nose, len(pixels))]
            counts["banners"] += 1
            counts[f"found_{kind}"] += bool(faces)
            if engine == "dlib" and faces:
                (name,) = gallery.names([faces[0][2]])
                counts["named_rightly"] += name == person
                counts["named_wrongly"] += name not in (person, None)
    for path in sorted(data.glob("icdar2015/images/*")):  # Street scenes have no close-up.
        pixels = np.asarray(Image.open(path).convert("RGB").resize((800, 400)))
        for engine, find in finders.items():
            figures[engine]["scenes"] += 1
            sizes = [box[3] - box[1] for box, _, _ in find(pixels)]
            figures[engine]["false_close_ups"] += bool(max(sizes, default=0) >= len(pixels) / 2)
    return figures


def _banners(people):
    """Yield each banner's person, its kind, its pixels, and where the nose is."""
    rng = np.random.default_rng(0)
    for person, photos in people.items():
        for path, (kind, (top, bottom)) in product(photos[ENROLLED:], BANDS.items()):
            rows, height = bottom - top, int(rng.choice(HEIGHTS))
            left = NOSE[0] - int(rows * rng.uniform(0.8, 1.2))
            band = Image.open(path).crop((left, top, left + 2 * rows, bottom))
            pixels = np.asarray(band.resize((2 * height, height)))
            yield person, kind, pixels, (NOSE - (left, top)) * height / rows


def _gallery(find, people):
    names, embeddings = [], []
    for person, photos in people.items():
        for path in photos[:ENROLLED]:
            for box, _, embedding in find(np.asarray(Image.open(path))):
                if _is_close_up(box, NOSE, 125):
                    names.append(person)
                    embeddings.append(embedding)
    return Gallery(
        names, np.array(embeddings, np.float32), ENGINES["dlib"][1], FaceSettings().margin
    )


def _is_close_up(box, nose, height):
    left, top, right, bottom = box
    return bool(left < nose[0] < right and top < nose[1] < bottom and bottom - top > height / 2)
