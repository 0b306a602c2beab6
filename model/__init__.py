"""EGMS, its trainer, decoding and metrics. They read shards, and never run a stage."""
