"""`alt_openvino.py EXPORTED TARGET IMAGE...` makes the fastest form of optimum's SmolVLM.

The language model's weights become int8, and so does the vision tower, calibrated on the images.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from alt_peers import SIDE, tile

_LANGUAGE, _VISION = "openvino_language_model.xml", "openvino_vision_embeddings_model.xml"
_GRID = SIDE // 16


def tower_inputs(path):
    pixels = np.asarray(tile(path), np.float32).transpose(2, 0, 1) / 127.5 - 1
    return {
        "pixel_values": pixels[None],
        "patch_attention_mask": np.ones((1, _GRID, _GRID), bool),
        "patch_position_ids": np.arange(_GRID**2)[None],
    }


def main():
    sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its own stub.
    import nncf
    import openvino

    exported, target, *images = map(Path, sys.argv[1:])
    shutil.copytree(exported, target)
    read = openvino.Core().read_model
    mode = nncf.CompressWeightsMode.INT8_SYM
    language = nncf.compress_weights(read(exported / _LANGUAGE), mode=mode)
    openvino.save_model(language, target / _LANGUAGE)
    calibration = nncf.Dataset(images, tower_inputs)
    kind = nncf.ModelType.TRANSFORMER
    vision = nncf.quantize(read(exported / _VISION), calibration, model_type=kind)
    openvino.save_model(vision, target / _VISION)


if __name__ == "__main__":
    main()
