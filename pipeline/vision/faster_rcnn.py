"""torchvision's Faster R-CNN with a feature pyramid: the box head's output for any box."""

import pickle
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from safetensors import SafetensorError
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d
from torchvision.transforms.functional import to_tensor

from standfirst.data.errors import one_line
from standfirst.pipeline.vision.coco_weights import COCO_SHA256
from standfirst.runtime.devices import best_device, if_out_of_memory, report_device
from standfirst.runtime.downloads import file_sha256
from standfirst.runtime.weights import ModelUnavailable

_Array = NDArray[np.float32]
_RESNETS = {2: 18, 6: 50, 23: 101, 36: 152}  # depths, by the blocks in their third stage
_MEMORY_ADVICE = "use fewer --workers, or lower regions.side"


class ObjectFinder:
    def __init__(self, path: Path, side: int, objects: int) -> None:
        self.device = best_device()
        try:
            weights = torch.load(path, "cpu", weights_only=True)  # It reads safetensors too.
            blocks = {name.split(".")[3] for name in weights if ".layer3." in name}
            self.model = FasterRCNN(
                resnet_fpn_backbone(backbone_name=f"resnet{_RESNETS[len(blocks)]}", weights=None),
                num_classes=len(weights["roi_heads.box_predictor.cls_score.bias"]),
                min_size=side,
                max_size=side * 5 // 3,
                box_score_thresh=0,
                box_detections_per_img=objects,
            )
            self.model.load_state_dict(weights)
        except (KeyError, RuntimeError, pickle.UnpicklingError, SafetensorError) as error:
            raise ModelUnavailable(
                f"{path} is not torchvision's Faster R-CNN on a ResNet: {one_line(error)[:120]}"
            ) from None
        if file_sha256(path) == COCO_SHA256:  # They were trained so, and torchvision runs them so.
            for layer in self.model.modules():
                if isinstance(layer, FrozenBatchNorm2d):
                    layer.eps = 0.0
        with if_out_of_memory(_MEMORY_ADVICE):
            self.model.to(self.device).eval()
        report_device(self.device, "fp32")

    @if_out_of_memory(_MEMORY_ADVICE)
    @torch.inference_mode()
    def __call__(self, image: Image, given: _Array) -> tuple[_Array, _Array]:
        """Return boxes and features.

        The boxes are of the whole image and its objects, as shares of the sides. The features are
        of those boxes and then of the `given` ones.
        """
        heads = self.model.roi_heads
        images, _ = self.model.transform([to_tensor(image).to(self.device)])
        maps, sizes = self.model.backbone(images.tensors), images.image_sizes
        (found,), _ = heads(maps, self.model.rpn(images, maps)[0], sizes)
        sides = torch.tensor(sizes[0][::-1] * 2, device=self.device)
        whole = sides.new_tensor([[0, 0, 1, 1]])
        boxes = torch.cat([whole, found["boxes"] / sides])[: heads.detections_per_img]
        wanted = torch.cat([boxes, torch.from_numpy(given).to(self.device)]) * sides
        features = heads.box_head(heads.box_roi_pool(maps, [wanted], sizes))
        return boxes.cpu().numpy(), features.cpu().numpy()
