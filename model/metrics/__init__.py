"""Scores of summaries, picks and captions, with their baselines and intervals."""
