"""Records, readers, recipes and the shard store: what the stages and the models share."""
