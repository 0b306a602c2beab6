"""Images that a saved page or a Markdown file links to. A link cannot leave the corpus folder."""

import base64
import binascii
import os
from pathlib import Path
from urllib.parse import unquote

from standfirst.data.corpora.entry import NOT_FETCHED, URL, ImageRef
from standfirst.data.store.keys import digest_bytes


def linked_image(link: str, caption: str, document: Path, root: Path) -> ImageRef:
    link = link.strip()
    if link.startswith("data:"):
        try:
            content = base64.b64decode(link.partition(";base64,")[2])
        except (binascii.Error, ValueError):
            content = b""
        return ImageRef(f"image-{digest_bytes(content)[:12]}", content=content, caption=caption)
    if URL.match(link):
        return ImageRef(link, problem=NOT_FETCHED, caption=caption)
    relative = (
        unquote(link.partition("?")[0].partition("#")[0]).replace("\\", "/").replace("\0", "")
    )
    start = root if relative.startswith("/") else document.parent  # "/" is the site's root
    path = Path(os.path.realpath(start / relative.lstrip("/")))
    if not path.is_relative_to(os.path.realpath(root)):
        return ImageRef(link, problem="it lies outside the corpus folder", caption=caption)
    return ImageRef(link, str(path), caption=caption)
