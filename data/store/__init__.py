"""What is kept on disk: keyed rows in Arrow shards, the work folder, and atomic writes."""
