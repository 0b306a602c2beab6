"""Weights that are not on the hub, fetched from a server of the test's own."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from detectors import EASYOCR_WEIGHTS

from standfirst.data.settings.captions import OcrSettings
from standfirst.pipeline.detectors import insight_faces
from standfirst.pipeline.vision import coco_weights
from standfirst.runtime import downloads
from standfirst.runtime.weights import ModelUnavailable


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "home"


@pytest.fixture
def server(tmp_path):
    """Serves the scratch folder, slowly enough that two downloads would overlap."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            time.sleep(0.2)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as served:
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{served.server_port}/", requests=requests)
        served.shutdown()


@pytest.fixture
def silent_url(monkeypatch):
    monkeypatch.setattr(downloads, "SILENT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield f"http://127.0.0.1:{silent.getsockname()[1]}/"


@pytest.fixture
def easyocr_from(home, monkeypatch):
    """Points EasyOCR's downloads at an address, with its detector already in place."""
    from easyocr import config, easyocr

    from standfirst.pipeline.detectors.easy_ocr import Reader

    def point(url):
        (home / "model").mkdir(parents=True)
        (home / "model/craft_mlt_25k.pth").symlink_to(EASYOCR_WEIGHTS / "craft_mlt_25k.pth")
        monkeypatch.setattr(easyocr, "MODULE_PATH", str(home))
        monkeypatch.setitem(config.recognition_models["gen2"]["english_g2"], "url", url + "en.zip")
        return partial(Reader, OcrSettings(engine="easyocr"))

    return point


def test_insightfaces_pack_is_kept_only_with_its_checksum(server, tmp_path, home, monkeypatch):
    from insightface.utils import storage

    monkeypatch.setattr(storage, "MODEL_ZOO_RELEASE_DOWNLOAD_URL", server.url)
    with pytest.raises(ModelUnavailable, match=r"404.*faces\.weights=FOLDER"):
        insight_faces.weight_files("", download=True)
    with ZipFile(tmp_path / "buffalo_l.zip", "w") as pack:
        pack.writestr("det.onnx", "a detector")
    with pytest.raises(ModelUnavailable, match="checksum"):
        insight_faces.weight_files("", download=True)
    assert not list(home.rglob("*.onnx"))
    checksum = downloads.file_sha256(tmp_path / "buffalo_l.zip")
    monkeypatch.setitem(insight_faces.SHA256, "buffalo_l", checksum)
    (model,) = insight_faces.weight_files("", download=True)
    assert model.read_text() == "a detector"


def test_insightface_gives_up_on_a_silent_server(silent_url, monkeypatch):
    from insightface.utils import storage

    monkeypatch.setattr(storage, "MODEL_ZOO_RELEASE_DOWNLOAD_URL", silent_url)
    with pytest.raises(ModelUnavailable, match="timed out"):
        insight_faces.weight_files("", download=True)


def test_faster_rcnn_is_kept_only_with_torchvisions_checksum(server, tmp_path, home, monkeypatch):
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights as Published

    assert Published.COCO_V1.url.endswith(f"-{coco_weights.COCO_SHA256[:8]}.pth")
    monkeypatch.setattr(Published.COCO_V1.value, "url", server.url + "rcnn.pth")
    (tmp_path / "rcnn.pth").write_text("cut short")
    with pytest.raises(ModelUnavailable, match=r"checksum.*regions\.weights=FILE"):
        coco_weights.coco_weights(download=True)
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_two_easyocr_workers_download_once(server, easyocr_from, tmp_path):
    with ZipFile(tmp_path / "en.zip", "w") as archive:
        archive.write(EASYOCR_WEIGHTS / "english_g2.pth", "english_g2.pth")
    make_reader = easyocr_from(server.url)
    with ThreadPoolExecutor(2) as workers:
        readers = list(workers.map(lambda _: make_reader(), range(2)))
    assert len(readers) == 2 and server.requests == ["/en.zip"]


def test_easyocr_gives_up_on_a_silent_server(silent_url, easyocr_from):
    with pytest.raises(ModelUnavailable, match=r"timed out.*ocr\.weights=FOLDER"):
        easyocr_from(silent_url)()
    assert socket.getdefaulttimeout() is None
