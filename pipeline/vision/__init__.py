"""The frozen image networks that `vision`, `teacher` and `regions` run."""
