"""The peer of `vision`: a script that embeds photos with SigLIP on OpenVINO, at its best settings.

It loads a model that was compiled beforehand, and runs a stream on each core while it decodes.
Of batches of 1, 2, 4 and 8, the last was quickest in both precisions.
"""

import io
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

sys.modules["openvino_telemetry"] = None  # OpenVINO and NNCF then use their own stubs.
import openvino as ov  # noqa: E402

BATCH, SIDE = 8, 224
CORES = len(os.sched_getaffinity(0))
STREAMS = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES}


def prepare(model, folder, *photos):
    """Save bf16.blob, and int8.blob by NNCF's recipe for transformers, calibrated on the photos."""
    import nncf
    import torch
    from transformers import SiglipVisionModel

    class Embedding(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.vision = SiglipVisionModel.from_pretrained(model)

        def forward(self, pixels):
            return self.vision((pixels / 127.5 - 1).permute(0, 3, 1, 2)).pooler_output

    batches = list(_batches(photos))
    example = torch.from_numpy(batches[0][:2])
    floats = ov.convert_model(Embedding(), example_input=example, input=batches[0].shape)
    samples = nncf.Dataset(batches)
    integers = nncf.quantize(floats, samples, model_type=nncf.ModelType.TRANSFORMER)
    for precision, graph in ("bf16", floats), ("int8", integers):
        blob = io.BytesIO()
        ov.compile_model(graph, "CPU", STREAMS).export_model(blob)  # bf16 where the CPU has it
        Path(folder, f"{precision}.blob").write_bytes(blob.getvalue())


def embed(blob, output, *photos):
    mapped = ov.Tensor(np.memmap(blob, np.uint8, "c"), shared_memory=True)
    queue = ov.AsyncInferQueue(ov.Core().import_model(mapped, "CPU", STREAMS), 2 * CORES)
    embeddings = {}

    def keep(request, number):
        embeddings[number] = request.get_output_tensor().data.astype(np.float16)

    queue.set_callback(keep)
    for number, batch in enumerate(_batches(photos)):
        queue.start_async(batch, number)
    queue.wait_all()
    in_order = [embeddings[number] for number in sorted(embeddings)]
    np.save(output, np.concatenate(in_order)[: len(photos)])


def _batches(photos):
    for start in range(0, len(photos), BATCH):
        batch = np.zeros((BATCH, SIDE, SIDE, 3), np.uint8)
        for place, photo in enumerate(photos[start : start + BATCH]):
            image = Image.open(photo)
            image.draft("RGB", (2 * SIDE, 2 * SIDE))
            batch[place] = image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        yield batch


if __name__ == "__main__":
    {"prepare": prepare, "embed": embed}[sys.argv[1]](*sys.argv[2:])
