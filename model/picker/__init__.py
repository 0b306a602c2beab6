"""Choosing an article's lead image, and fitting that choice to editors' picks."""
