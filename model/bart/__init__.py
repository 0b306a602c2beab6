"""BART on packed sequences, and its beam search."""
