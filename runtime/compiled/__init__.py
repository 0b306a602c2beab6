"""Frozen networks on an x86 CPU, compiled by OpenVINO. Running them needs no torch."""
