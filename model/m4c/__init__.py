"""M4C with Special Tokens: captions that copy the names of faces and the words of signs."""
