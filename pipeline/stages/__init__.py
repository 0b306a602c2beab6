"""The built-in stages, a module each."""
