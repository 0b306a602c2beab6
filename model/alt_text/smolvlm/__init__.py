"""SmolVLM, exported from transformers' model into a form that is quick to load and to run."""
