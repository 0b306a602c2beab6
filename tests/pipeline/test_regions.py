import numpy as np
import torch
from detectors import save_faster_rcnn, sign
from torchvision.transforms.functional import to_tensor

from standfirst import open_stage
from standfirst.pipeline.vision import faster_rcnn
from standfirst.runtime.downloads import file_sha256


def test_a_word_gets_the_visual_token_of_its_own_cell(cli, tiny, tmp_path):
    sign({"North": (250, 30), "South": (30, 160)})[0].save(tmp_path / "sign.png")
    cli("run", "regions", "--corpus", "sign.png", "--recipe", tiny)
    (tokens,), (row,) = (
        open_stage("vision")["tokens"].to_pylist(),
        open_stage("regions").to_pylist(),
    )
    assert row["boxes"][0] == [0, 0, 1, 1] and row["boxes"][2] == [0.5, 0, 1, 0.5]
    np.testing.assert_allclose(row["features"], [*tokens, tokens[2], tokens[3]], atol=1e-3)


def test_faster_rcnn_gives_torchvisions_boxes_and_each_words_own_feature(cli, tmp_path):
    image, _ = sign({"North": (250, 30)})
    image = image.resize((160, 96))
    image.save(tmp_path / "sign.png")
    model = save_faster_rcnn(tmp_path / "rcnn.pth")
    settings = ["engine=faster-rcnn", "weights=rcnn.pth", "side=96", "objects=5"]
    given = [part for setting in settings for part in ("--set", f"regions.{setting}")]
    assert "vision" not in cli("run", "regions", "--corpus", "sign.png", *given, "--json").json
    (row,), (words,) = open_stage("regions").to_pylist(), open_stage("ocr")["boxes"].to_pylist()
    sides = torch.tensor([160, 96, 160, 96])
    with torch.no_grad():
        (found,), heads = model([to_tensor(image)]), model.roi_heads
        maps = model.backbone(model.transform([to_tensor(image)])[0].tensors)
        own = heads.box_head(heads.box_roi_pool(maps, [torch.tensor(words) * sides], [(96, 160)]))
    np.testing.assert_allclose(row["boxes"][1:], found["boxes"][:4] / sides, atol=1e-4)
    np.testing.assert_allclose(row["features"][5:], own, atol=1e-2, rtol=1e-2)
    (tmp_path / "rcnn.pth").write_bytes(b"not weights")
    assert "is not torchvision's Faster R-CNN" in cli("run", "regions").error


def test_the_coco_weights_run_with_the_epsilon_that_torchvision_gives_them(tmp_path, monkeypatch):
    def epsilons():
        model = faster_rcnn.ObjectFinder(tmp_path / "rcnn.pth", 96, 5).model
        return {layer.eps for layer in model.modules() if hasattr(layer, "running_var")}

    save_faster_rcnn(tmp_path / "rcnn.pth")
    assert epsilons() == {1e-5}
    monkeypatch.setattr(faster_rcnn, "COCO_SHA256", file_sha256(tmp_path / "rcnn.pth"))
    assert epsilons() == {0}
