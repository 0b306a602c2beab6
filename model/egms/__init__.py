"""EGMS: summaries and image scores, guided by the entities of a knowledge graph."""
