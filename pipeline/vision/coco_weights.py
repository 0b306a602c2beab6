"""The COCO weights that torchvision publishes for its Faster R-CNN."""

from pathlib import Path

from platformdirs import user_cache_path

from standfirst.data.errors import one_line
from standfirst.runtime.downloads import DownloadFailed, download_file
from standfirst.runtime.weights import ModelUnavailable

# The file's name at torchvision has the first eight digits.
COCO_SHA256 = "258fb6c638b15964ddcdd1ae0748c5eef1be9e732750120cc857feed3faac384"


def coco_weights(download: bool) -> Path:
    """Return their file, fetching it if it is not on this machine."""
    path = user_cache_path("standfirst") / "fasterrcnn_resnet50_fpn_coco.pth"
    if path.exists():
        return path
    try:
        if not download:
            raise FileNotFoundError("it is not downloaded yet")
        from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights as Published

        download_file(Published.COCO_V1.url, path, COCO_SHA256)
    except (DownloadFailed, OSError) as error:
        raise ModelUnavailable(
            f"cannot get torchvision's Faster R-CNN ({one_line(error)[:120]}): copy its weights "
            "to this machine and pass --set regions.weights=FILE"
        ) from None
    return path
