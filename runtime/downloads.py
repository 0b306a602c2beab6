"""Fetching the weights that are not on the hub: whole, checked, and never waiting for ever."""

import hashlib
import logging
import shutil
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tqdm.utils import CallbackIOWrapper

from standfirst.data.errors import StandfirstError, one_line
from standfirst.data.progress import progress
from standfirst.data.store.atomic import atomic

log = logging.getLogger(__name__)
SILENT_SECONDS = 60.0  # after which a server is given up


class DownloadFailed(StandfirstError):
    pass


def download_file(url: str, target: Path, sha256: str | None) -> None:
    """Save a URL as `target`. Nothing is saved if the server stalls or the checksum differs."""
    log.info(f"fetching {target.name}")
    if sha256 is None:
        log.warning(f"no checksum is known for {target.name}, so it is not checked")
    with atomic(target) as temporary:
        try:
            with urlopen(url, timeout=SILENT_SECONDS) as response, temporary.open("wb") as file:
                size = response.length
                with progress(target.name, size, "bytes") as bar:
                    shutil.copyfileobj(CallbackIOWrapper(bar.update, response), file)
        except (HTTPException, OSError) as error:
            raise DownloadFailed(one_line(error)) from None
        if sha256 is not None and file_sha256(temporary) != sha256:
            raise DownloadFailed("the download does not have the published checksum")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
