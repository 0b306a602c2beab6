"""Scoring summaries, picks and captions, and saving the results."""
