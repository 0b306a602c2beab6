"""The EGMS paper's experiments, tables and human evaluation."""
