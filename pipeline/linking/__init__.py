"""The entity linker behind `link` and `image_link`."""
