"""The process-wide settings of Pillow and OpenCV, changed for only as long as we use them."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


def reuse_memory() -> None:
    """Free one large block, after which glibc keeps smaller ones for reuse.

    Otherwise each image's buffers go back to the system, and are faulted in again page by page.
    """
    np.empty(30 << 20, np.uint8)


class _Shared:
    """A change that the first thread to enter makes, and the last one to leave undoes."""

    def __init__(self, change: Callable[[], Iterator[None]]) -> None:
        self._change, self._undo = contextmanager(change), ExitStack()
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@_Shared
def pillow_settings() -> Iterator[None]:
    """We bring our own size limit and messages, and never accept a truncated file."""
    from PIL import Image, ImageFile

    before = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
    Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield
    Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = before


@_Shared
def opencv_settings() -> Iterator[None]:
    """We bring our own threads, so OpenCV must start none."""
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    yield
    cv2.setNumThreads(threads)
