"""Decodes a JPEG, and tells a damaged one from one that is only untidy.

libjpeg reports damage only in words, so they are matched here. The tests hold each phrase against
the installed library.
"""

import re
from typing import NamedTuple

import simplejpeg

from ..geometry import Pixels
from .header import BadImage, Header, jpeg_segments

LOST_DATA = re.compile(r"[Pp]remature end|bad Huffman|bad arithmetic|instead of RST")
STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")

_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_METADATA = {0xFE, *range(0xE1, 0xEE), 0xEF}  # APP0 and APP14 stay, as they name the colours.
_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
_PLAINLY_DATA = 64  # This many varied bytes are a part of the picture, and no camera's padding.


class DecodedJpeg(NamedTuple):
    pixels: Pixels  # (H, W, 4)
    warning: str


def decode_jpeg(data: bytes, header: Header, factor: int) -> DecodedJpeg | None:
    """Decode at 1/`factor` of the size. `None` means a whole JPEG that only Pillow reads well."""
    width, height = -(-header.width // factor), -(-header.height // factor)
    options = {"min_width": width, "min_height": height} if factor > 1 else {}
    warning = ""
    try:
        pixels = simplejpeg.decode_jpeg(data, "RGBX", **options)
    except ValueError:
        data = _tidied(data)
        has_end = _END in data
        data += b"" if has_end else _END
        try:
            pixels = simplejpeg.decode_jpeg(data, "RGBX", **options)
        except ValueError as complaint:
            stray = STRAY_BYTES.search(str(complaint))
            if LOST_DATA.search(str(complaint)) or (stray and not has_end):
                raise BadImage(f"is truncated or damaged ({complaint})") from None
            if not stray:
                return None
            warning = _judge_stray_bytes(data, int(stray[1]), at_end=stray[2] == "d9")
            try:
                pixels = simplejpeg.decode_jpeg(data, "RGBX", strict=False, **options)
            except ValueError:
                return None
    usable = pixels.shape[:2] == (height, width) and not _is_cmyk(data)
    return DecodedJpeg(pixels, warning) if usable else None


def _tidied(data: bytes) -> bytes:
    """Clear away what the decoder complains of needlessly, as it stops at its first complaint."""
    segments = list(jpeg_segments(data))
    parts = [data[start:end] for marker, start, end in segments if marker not in _METADATA]
    return b"".join([data[:2], *parts, data[segments[-1][2] if segments else 2 :]])


def _judge_stray_bytes(data: bytes, count: int, at_end: bool) -> str:
    """Bytes that the decoder had no use for are padding, or a sign that it lost its place."""
    end = data.find(_END, data.find(_SCAN))
    if at_end and len(set(data[end - count : end])) == 1 and (count > 3 or data[end - 1] == 0):
        return ""
    if count >= _PLAINLY_DATA:
        raise BadImage(f"is damaged: its decoder lost its place, and left {count:,} bytes unread")
    return f"has {count} stray bytes, which may be padding or damage"


def _is_cmyk(data: bytes) -> bool:
    return any(m in _FRAME_MARKERS and data[at + 9] == 4 for m, at, _ in jpeg_segments(data))
