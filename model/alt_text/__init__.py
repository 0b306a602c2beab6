"""Alt text from a pretrained model, with names and signs copied from the detectors."""
