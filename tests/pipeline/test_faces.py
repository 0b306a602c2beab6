import shutil
import sys

import numpy as np
import pytest
from builders import photo
from detectors import DLIB, make_gallery, overlap, save_insightface
from PIL import Image

from standfirst.cli.demo import SAMPLE
from standfirst.data.gallery import Gallery

PEOPLE = {"Colin Powell": "Colin_Powell", "Hugo Chávez": "Hugo_Chavez"}
FACE = np.array([75, 65, 175, 190])  # LFW centres each face so.


@pytest.fixture
def lfw(test_data):
    return test_data / "faces/lfw"


@pytest.fixture
def photos(lfw, tmp_path):
    """Photos that are not in the gallery: of its two people, and of a stranger."""
    (tmp_path / "photos").mkdir()
    for person in *PEOPLE.values(), "Ariel_Sharon":
        shutil.copyfile(sorted((lfw / person).iterdir())[5], tmp_path / f"photos/{person}.jpg")
    return "--corpus", "photos"


def names(outcome):
    return {row["image"].removesuffix(".jpg"): row["faces"][0]["name"] for row in outcome.lines}


def test_a_changed_gallery_renames_without_detecting_again(cli, lfw, photos, tmp_path):
    gallery = make_gallery(tmp_path / "people", lfw, PEOPLE)
    found = names(cli("export", "faces", *photos, "--gallery", gallery, *DLIB))
    assert found == {person: name for name, person in PEOPLE.items()} | {"Ariel_Sharon": None}
    (gallery / "Colin Powell").rename(gallery / "コリン・パウエル")
    make_gallery(gallery, lfw, {"Ariel Sharon": "Ariel_Sharon"})
    assert cli("run", "faces", "--json").json["faces"] == {"computed": 0, "reused": 3, "failed": 0}
    found = names(cli("export", "faces"))
    assert found["Colin_Powell"] == "コリン・パウエル" and found["Ariel_Sharon"] == "Ariel Sharon"


def test_gallery_photos_with_no_clear_subject_are_reported(cli, lfw, photos, tmp_path):
    gallery = make_gallery(tmp_path / "people", lfw, PEOPLE)
    (gallery / "Colin Powell/landscape.jpg").write_bytes(photo(0, (200, 200)))
    pair = Image.new("RGB", (500, 250))
    for at, person in enumerate(["Colin_Powell", "Ariel_Sharon"]):
        pair.paste(Image.open(tmp_path / f"photos/{person}.jpg"), (250 * at, 0))
    pair.save(gallery / "Colin Powell/pair.jpg")
    outcome = cli("export", "faces", *photos, "--gallery", gallery, *DLIB)
    assert "landscape.jpg: no face" in outcome.err and "pair.jpg: it has 2 faces" in outcome.err
    assert names(outcome)["Ariel_Sharon"] is None
    assert len(cli("failed", "--json").lines) == 2


def test_no_face_is_looked_for_unless_asked(cli, tiny, tmp_path):
    given = "--corpus", SAMPLE / "images/astronaut.jpg", "--recipe", tiny, *DLIB, "--json"
    assert "faces" not in cli("run", "features", "regions", *given).json
    assert not (tmp_path / "work/stages/faces").exists()
    (face,) = cli("export", "faces").json["faces"]
    assert face["name"] is None


def test_insightface_runs_with_the_real_detector(cli, test_data, lfw, photos, tmp_path):
    weights = save_insightface(tmp_path / "pack", test_data / "faces/scrfd.onnx")
    (tmp_path / "people/Colin Powell").mkdir(parents=True)
    known = Image.open(tmp_path / "photos/Colin_Powell.jpg")
    known.save(tmp_path / "people/Colin Powell/known.png")
    exif = Image.Exif()
    exif[274] = 6
    known.rotate(90).save(tmp_path / "photos/turned.jpg", exif=exif)
    settings = "--set", f"faces.weights={weights}", "--set", "faces.max_distance=0.4"
    outcome = cli("export", "faces", *photos, "--gallery", "people", *settings)
    assert {image for image, name in names(outcome).items() if name} == {"Colin_Powell", "turned"}
    assert all(overlap(row["faces"][0]["box"], FACE) > 0.6 for row in outcome.lines)
    known.crop(tuple(FACE)).save(tmp_path / "passport.png")
    (face,) = cli("export", "faces", "--corpus", "passport.png").json["faces"]
    assert overlap(face["box"], [0, 0, 100, 125]) > 0.7


@pytest.mark.parametrize("engine", ["dlib", "insightface"])
def test_a_close_up_in_a_banner_is_found(cli, test_data, lfw, tmp_path, engine):
    weights = save_insightface(tmp_path / "pack", test_data / "faces/scrfd.onnx")
    settings = DLIB if engine == "dlib" else ("--set", f"faces.weights={weights}")
    (tmp_path / "banners").mkdir()
    for person in lfw.iterdir():
        eyes_to_mouth = Image.open(min(person.iterdir())).crop((60, 97, 190, 162))
        eyes_to_mouth.resize((800, 400)).save(tmp_path / f"banners/{person.name}.jpg")
    outcome = cli("export", "faces", "--corpus", "banners", *settings)
    boxes = [face["box"] for row in outcome.lines for face in row["faces"]]
    assert len(boxes) >= 5 and all(overlap(box, [100, 0, 700, 400]) > 0.5 for box in boxes)
    assert ("non-commercial" in outcome.err) == (engine == "insightface")


@pytest.mark.parametrize(
    "faces, expected",
    [
        ([[0.1, 0]], ["Ann"]),
        ([[0, 0.6]], [None]),  # too far from anyone
        ([[0.39, 0]], [None]),  # nearly as close to Bo
        ([[0.2, 0], [0.1, 0], [0.8, 0]], [None, "Ann", "Bo"]),  # Ann is there only once
    ],
)
def test_a_doubtful_face_gets_no_name(faces, expected):
    photos = np.array([[0, 0], [0.01, 0], [0.02, 0], [0.8, 0]], np.float32)
    assert Gallery(["Ann", "Ann", "Ann", "Bo"], photos, 0.5, 0.05).names(faces) == expected


def test_naming_loads_no_second_openmp_runtime(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert Gallery(["Ann"], np.zeros((1, 2), np.float32), 0.5, 0.05).names([[0, 0.1]]) == ["Ann"]
