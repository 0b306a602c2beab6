"""The batch stages, the runner that drives them, and its executors."""
