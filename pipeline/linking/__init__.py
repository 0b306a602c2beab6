"""The entity linker behind `link` and `image_link`."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights.json")  # written by benchmarks/fit_linker.py
