"""How a canvas's pixels are stored: as they are, or as a JPEG."""

from dataclasses import dataclass

import simplejpeg

from ..geometry import Pixels
from ..settings.specs import CodecSettings

StoredImage = bytes | Pixels
"""An image as a shard holds it, which is (H, W, 3) RGB pixels or a JPEG file."""


@dataclass(frozen=True)
class Codec(CodecSettings):
    @property
    def is_raw(self) -> bool:
        return self.image_codec == "raw"

    def encode(self, pixels: Pixels) -> StoredImage:
        if self.is_raw:
            return pixels
        return bytes(simplejpeg.encode_jpeg(pixels, self.quality, colorsubsampling="420"))

    def as_read_back(self, pixels: Pixels) -> Pixels:
        """Return the pixels that a reader gets for these."""
        return pixels if self.is_raw else decode_stored(self.encode(pixels))


def decode_stored(jpeg: StoredImage, out: Pixels | None = None) -> Pixels:
    """Decode a stored JPEG, into `out` if it is given. A damaged one raises `ValueError`."""
    pixels: Pixels = simplejpeg.decode_jpeg(jpeg, buffer=out)
    return pixels
