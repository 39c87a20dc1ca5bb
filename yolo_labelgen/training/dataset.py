"""`Dataset`: a converted dataset as training code sees it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import Floats, Ints, Pixels, clip, offsets_of, overhang, to_cxcywh, to_xyxy
from ..images.canvas import Canvas
from ..problems.errors import UsageError
from ..settings.specs import CanvasSettings
from ..store.samples import Sample, StoredSamples
from ..targets.encoder import Encoder, Labels, as_boxes
from ..workers.threads import usable_cores
from .augment import RESIZE_ONLY, Augment, Scenes
from .batches import Batch, Batches, share_out

Image = NDArray[Any]
Transform = Callable[[Pixels, Floats, Ints], tuple[ArrayLike, ArrayLike, ArrayLike]]

_MOST_WORKERS = 4  # More threads mostly wait for the GIL.
_LEAST_SIDE, _LEAST_CUT_SIDE = 1, 2


class Dataset:
    """Images and their label tensors, by index or in batches. Every array is the caller's own.

    `transform` is an `Augment`, or a function, or a list of an `Augment` and then functions. A
    function takes (H, W, 3) RGB pixels, (M, 4) `cxcywh` boxes in pixels and (M,) ids, and returns
    the same three. The labels are encoded from the result, at the size of its image.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str | None = None,
        transform: Augment | Transform | Sequence[Augment | Transform] | None = None,
    ) -> None:
        self.stored = StoredSamples(path, split)
        manifest = self.stored.manifest
        if split is None and len(manifest.splits) > 1:
            raise UsageError(f"{path} has several splits: give split= {', '.join(manifest.splits)}")
        self.stored.check_files()
        self.transform = transform
        self.classes: list[str] = manifest.classes
        """These are the class names, by id."""
        self.encoder: Encoder = self.stored.encoder
        self.canvas: Canvas = self.stored.canvas
        self._encoders = {self.encoder.size: self.encoder}
        self._reads, self._process = 0, os.getpid()
        self._steps()

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: int) -> tuple[Image, Labels]:
        # Encoding the stored boxes gives the stored labels exactly, faster than inflating them.
        if self.transform is None:
            image = np.empty(self.stored.image_shape, np.uint8)
            return image, self.encoder.encode(*self.stored.read(index, image))
        self._reads += 1
        scenes = self._load(
            [index], None, [self._reads, index % len(self), *self._worker_entropy()]
        )
        return scenes.images[0], self._encoder_for(scenes.images).encode(
            scenes.boxes, scenes.classes
        )

    def __iter__(self) -> Iterator[tuple[Image, Labels]]:
        return (self[index] for index in range(len(self)))

    def sample(self, index: int) -> Sample:
        """Return a stored sample, with no transform: image, boxes, classes, path and fit."""
        return self.stored.sample(index)

    def batches(
        self,
        batch_size: int,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        *,
        workers: int | None = None,
        sizes: Sequence[int | str | Sequence[int]] | None = None,
        boxes: bool = False,
    ) -> Batches:
        """Return one epoch of stacked images and labels. Give every rank the same, new seed.

        `workers` threads make batches ahead, and do not change them. By default there are up to
        four, but none if a function transforms, as it may not be safe on threads. Each batch has
        one of `sizes`, the same on every rank. With `boxes`, a batch has a third item, a (K, 6)
        array of image, class, cx, cy, w and h.
        """
        shares = share_out(len(self), batch_size, seed if shuffle else None, rank, world_size)
        if workers is None:
            workers = 0 if self._steps()[1] else min(usable_cores(), _MOST_WORKERS)
        if workers < 0 or (sizes is not None and not len(sizes)):
            raise UsageError("batches needs workers >= 0, and at least one of sizes")
        given = [] if sizes is None else list(sizes)
        options = [CanvasSettings.parse({"size": size}).size for size in given]
        self._encoders |= {size: self.encoder.resized(size) for size in options}
        picks = np.random.default_rng([seed, 1]).integers(len(options) or 1, size=len(shares))

        def make(number: int) -> Batch:
            size = options[picks[number]] if options else None
            scenes = self._load(shares[number].tolist(), size, [seed, rank, number])
            count = len(scenes.images)
            image = np.repeat(np.arange(count), scenes.counts)
            encode = self._encoder_for(scenes.images).encode_batch
            batch = scenes.images, encode(scenes.boxes, scenes.classes, image, count)
            if not boxes:
                return batch
            return *batch, np.column_stack([image, scenes.classes, scenes.boxes]).astype(np.float32)

        return Batches(make, len(shares), workers)

    def _steps(self) -> tuple[Augment | None, list[Any]]:
        """Return the transform's `Augment`, if it has one, and its functions."""
        steps = list(self.transform) if isinstance(self.transform, Sequence) else [self.transform]
        steps = [step for step in steps if step is not None]
        augment = steps[0] if steps and isinstance(steps[0], Augment) else None
        functions = steps[augment is not None :]
        if not all(callable(step) and not isinstance(step, type) for step in functions):
            raise UsageError("transform takes Augment(), a function, or [Augment(), function, ...]")
        return augment, functions

    def _worker_entropy(self) -> list[int]:
        """Tell this process from other workers and ranks, and from those of the last epoch."""
        torch_data = sys.modules.get("torch.utils.data")
        worker = torch_data.get_worker_info() if torch_data else None
        own = worker.seed if worker else os.getpid() * (os.getpid() != self._process)
        rank = os.environ.get("RANK", "")
        return [own, int(rank) if rank.isdecimal() else 0]

    def _load(self, indices: list[int], size: tuple[int, int] | None, entropy: list[int]) -> Scenes:
        augment, functions = self._steps()
        if augment := augment or (size and RESIZE_ONLY):
            random = np.random.default_rng([augment.seed, len(entropy), *entropy])
            extra = max(4 - len(indices), 0) if augment.mosaic else 0
            pool = indices + random.integers(len(self), size=extra).tolist()
            scenes = augment.apply(
                self._read(pool), self.stored.contents(pool), len(indices),
                size or self.canvas.size, self.canvas.pad, random,
            )  # fmt: skip
        else:
            scenes = self._read(indices)
        return _transformed(scenes, functions) if functions else scenes

    def _read(self, indices: list[int]) -> Scenes:
        images = np.empty((len(indices), *self.stored.image_shape), np.uint8)
        boxes, classes = zip(*map(self.stored.read, indices, images), strict=True)
        counts = np.array(list(map(len, classes)))
        return Scenes(images, np.concatenate(boxes), np.concatenate(classes), counts)

    def _encoder_for(self, images: Image) -> Encoder:
        size = images.shape[2], images.shape[1]
        if size not in self._encoders:
            try:
                self._encoders[size] = self.encoder.resized(size)
            except UsageError as error:
                raise UsageError(f"the transform's image does not fit the grids: {error}") from None
        return self._encoders[size]


def _transformed(scenes: Scenes, functions: list[Transform]) -> Scenes:
    results, bounds = [], offsets_of(scenes.counts)
    for number, image in enumerate(scenes.images):
        own = slice(bounds[number], bounds[number + 1])
        scene = image, scenes.boxes[own], scenes.classes[own]
        for function in functions:
            result = function(*scene)
            if not isinstance(result, tuple | list) or len(result) != 3:
                raise UsageError("a transform must return three things: image, boxes, classes")
            scene = _tidy(*result)
        results.append(scene)
    images, boxes, classes = zip(*results, strict=True)
    if len({image.shape for image in images}) > 1:
        raise UsageError("the transform gave images of different sizes within one batch")
    stacked = np.ascontiguousarray(np.stack(images))  # torch refuses the strides of a flip.
    return Scenes(
        stacked, np.concatenate(boxes), np.concatenate(classes), np.array(list(map(len, classes)))
    )


def _tidy(image: ArrayLike, boxes: ArrayLike, classes: ArrayLike) -> tuple[Image, Floats, Ints]:
    """Return a transform's result as plain arrays, with its boxes clipped and slivers dropped."""
    pixels = np.asarray(image)
    if pixels.ndim != 3 or pixels.shape[2] > 4:
        raise UsageError(f"a transform must return an (H, W, channels) image; got {pixels.shape}")
    cxcywh, ids = as_boxes(boxes, np.float64).copy(), np.ravel(classes)
    if len(ids) != len(cxcywh) or not np.isfinite(cxcywh).all() or (cxcywh[:, 2:] < 0).any():
        raise UsageError("a transform must return finite cx, cy, w, h boxes, and a class for each")
    size, xyxy = pixels.shape[1::-1], to_xyxy(cxcywh)
    is_cut = overhang(xyxy, size) > 1e-3  # Less is float32's rounding of a box on the edge.
    cxcywh[is_cut] = to_cxcywh(clip(xyxy[is_cut], size))
    is_kept = cxcywh[:, 2:].min(axis=1) >= np.where(is_cut, _LEAST_CUT_SIDE, _LEAST_SIDE)
    return pixels, cxcywh[is_kept], ids[is_kept]
