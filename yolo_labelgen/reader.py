"""`Dataset`: a converted dataset as training code sees it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .geometry import Floats, Ints, Pixels, clip, overhang, to_cxcywh, to_xyxy
from .problems import UsageError
from .store.samples import Sample, Samples
from .targets.encoder import Encoder, Labels, as_boxes

Image = NDArray[Any]
Transform = Callable[[Pixels, Floats, Ints], tuple[ArrayLike, ArrayLike, ArrayLike]]


class Dataset:
    """Images and their label tensors, by index or in batches. Every array is the caller's own.

    `transform(image, boxes, classes)` takes (H, W, 3) RGB pixels, (M, 4) `cxcywh` boxes in pixels
    and (M,) ids, and returns the same three. The labels are encoded from its result, at the size
    of its image; boxes that reach outside are clipped, and dropped if nothing is left.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str | None = None,
        transform: Transform | None = None,
    ) -> None:
        self._samples = Samples(path, split)
        manifest = self._samples.manifest
        if split is None and len(manifest.splits) > 1:
            raise UsageError(f"{path} has several splits: give split= {', '.join(manifest.splits)}")
        self._samples.check_files()
        self.transform = transform
        self.classes: list[str] = manifest.classes
        """Class names by id."""
        self.encoder: Encoder = self._samples.encoder
        self._encoders = {self.encoder.size: self.encoder}

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> tuple[Image, Labels]:
        # Encoding the stored boxes gives the stored labels exactly, faster than inflating them.
        image, boxes, classes = self._load(index, np.empty(self._samples.image_shape, np.uint8))
        return image, self._encoder_for(image).encode(boxes, classes)

    def __iter__(self) -> Iterator[tuple[Image, Labels]]:
        return (self[index] for index in range(len(self)))

    def sample(self, index: int) -> Sample:
        """A sample as it is stored, with no transform: image, boxes, classes, path and fit."""
        return self._samples.sample(index)

    def batches(
        self,
        batch_size: int,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> Iterator[tuple[Image, Labels]]:
        """One epoch of stacked images and labels. Give every rank the same seed, new each epoch.

        All ranks get the same number of batches, and between them each sample once. A sample is
        repeated only where a rank would otherwise have fewer samples than batches.
        """
        if batch_size < 1 or not 0 <= rank < world_size:
            raise UsageError("batches needs batch_size >= 1 and 0 <= rank < world_size")
        order = np.random.default_rng(seed).permutation(len(self)) if shuffle else range(len(self))
        count = -(-len(self) // (world_size * batch_size))
        share = np.resize(order, max(len(self), count * world_size))[rank::world_size]
        ends = np.arange(1, count)
        cuts = np.minimum(ends * batch_size, len(share) - ends[::-1])  # no batch is left empty
        return (self._batch(indices.tolist()) for indices in np.split(share, cuts))

    def _batch(self, indices: list[int]) -> tuple[Image, Labels]:
        images: Image = np.empty((len(indices), *self._samples.image_shape), np.uint8)
        loaded, boxes, classes = zip(*map(self._load, indices, images), strict=True)
        if self.transform is not None:
            if len({image.shape for image in loaded}) > 1:
                raise UsageError("the transform gave images of different sizes within one batch")
            images = np.stack(loaded)
        owners = np.repeat(np.arange(len(indices)), [len(ids) for ids in classes])
        encode = self._encoder_for(images[0]).encode_batch
        return images, encode(np.concatenate(boxes), np.concatenate(classes), owners, len(indices))

    def _load(self, index: int, image: Pixels) -> tuple[Image, Floats, Ints]:
        boxes, classes = self._samples.read(index, image)
        if self.transform is None:
            return image, boxes, classes
        result = self.transform(image, boxes, classes)
        if not isinstance(result, tuple | list) or len(result) != 3:
            raise UsageError("a transform must return three things: image, boxes, classes")
        return _tidy(*result)

    def _encoder_for(self, image: Image) -> Encoder:
        size = image.shape[1], image.shape[0]
        if size not in self._encoders:
            try:
                self._encoders[size] = self.encoder.resized(size)
            except UsageError as error:
                raise UsageError(f"the transform's image does not fit the grids: {error}") from None
        return self._encoders[size]


def _tidy(image: ArrayLike, boxes: ArrayLike, classes: ArrayLike) -> tuple[Image, Floats, Ints]:
    """A transform's result as plain arrays, with its boxes inside its image."""
    pixels = np.ascontiguousarray(image)  # torch refuses the negative strides of a flip
    if pixels.ndim != 3 or pixels.shape[2] > 4:
        raise UsageError(f"a transform must return an (H, W, channels) image; got {pixels.shape}")
    cxcywh, ids = as_boxes(boxes, np.float64).copy(), np.ravel(classes)
    if len(ids) != len(cxcywh) or not np.isfinite(cxcywh).all() or (cxcywh[:, 2:] < 0).any():
        raise UsageError("a transform must return finite cx, cy, w, h boxes, and a class for each")
    size, xyxy = pixels.shape[1::-1], to_xyxy(cxcywh)
    outside = overhang(xyxy, size) > 1e-3  # less is float32's rounding of a box on the edge
    cxcywh[outside] = to_cxcywh(clip(xyxy[outside], size))
    kept = (cxcywh[:, 2:].astype(np.float32) > 0).all(axis=1)
    return pixels, cxcywh[kept], ids[kept]
