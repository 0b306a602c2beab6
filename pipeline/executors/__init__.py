"""An executor maps `process` over chunks of inputs, in any order. Only the runner writes."""
