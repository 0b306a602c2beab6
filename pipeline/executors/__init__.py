"""An executor maps `stage.process` over chunks, in any order. Only the runner writes."""

from standfirst.pipeline.executors.local import run_locally
from standfirst.pipeline.executors.ray_cluster import run_on_ray

EXECUTORS = {"local": run_locally, "ray": run_on_ray}
