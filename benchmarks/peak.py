"""The machine's matrix peak, by which the other benchmarks say how much room is left."""

import timeit
from functools import cache


@cache
def peaks():
    """Billions of operations a second, in each precision that the hardware has."""
    import torch

    from standfirst.runtime.devices import best_device
    from standfirst.runtime.precision import autocast, choose_precision, quantize_linears

    device, figures = best_device(), {}
    for precision in {choose_precision("auto", device, name) for name in ("bf16", "int8")} | {
        "fp32"
    }:
        layer = torch.nn.Sequential(torch.nn.Linear(2048, 2048)).to(device)
        quantize_linears(layer, precision)
        x = torch.randn(2048, 2048, device=device)
        with torch.inference_mode(), autocast(precision, device):
            times = timeit.repeat(lambda: layer(x)[0, 0].item(), number=1, repeat=12)  # noqa: B023
        figures[precision] = round(2 * 2048**3 / min(times) / 1e9)
    return figures


def share_of_peak(operations: float, seconds: float, *precisions: str):
    """Against the fastest of these precisions that the hardware has, or fp32."""
    peak = max(peaks().get(name, 0) for name in (*precisions, "fp32"))
    return round(operations / seconds / 1e9 / peak, 2)


def transformer_operations(positions: float, width: int, layers: int, feed: int = 4):
    """One pass of an encoder: its linear layers and its attention."""
    return 2 * layers * positions * width * ((4 + 2 * feed) * width + 2 * positions)
