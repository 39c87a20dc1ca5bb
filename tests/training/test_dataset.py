import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from operator import getitem
from pathlib import Path

import h5py
import numpy as np
import pytest

from yolo_labelgen import Dataset, DatasetError, UsageError, convert

from helpers import SAMPLE, line_set, manifest, stored


@pytest.fixture
def dataset():
    convert(line_set(10), "out", size=64, shard_size=4, targets="best-anchor")
    return Dataset("out")


def same(a, b):
    assert len(a[1]) == len(b[1]) == 3
    return np.array_equal(a[0], b[0]) and all(map(np.array_equal, a[1], b[1]))


def flip(image, boxes, classes):
    boxes[:, 0] = image.shape[1] - boxes[:, 0]
    return image[:, ::-1], boxes, classes


def test_gives_what_is_stored(dataset):
    images, labels = stored("images"), [stored(name) for name in manifest()["labels"]]
    assert len(dataset) == len(list(dataset)) == 10
    for index in (0, 3, 4, np.int64(9), -1):
        assert same(dataset[index], (images[index], [label[index] for label in labels]))
    sample = dataset.sample(5)
    assert (sample.path, sample.classes.tolist()) == ("5.jpg", [0, 1])
    np.testing.assert_allclose(sample.fit.to_source(sample.boxes)[0], [55, 50, 30, 20], atol=1e-4)
    with pytest.raises(IndexError):
        dataset[10]


def test_arrays_are_the_callers_own(dataset):
    before = pickle.loads(pickle.dumps(dataset[0]))
    for array in (dataset[0][0], *dataset[0][1], *dataset.sample(0)[:3]):
        array[...] = 7
    assert same(dataset[0], before)


def test_a_moved_read_only_folder_that_h5py_has_open(dataset):
    expected = dataset[0]
    shutil.move("out", "moved")
    for path in [*Path("moved").iterdir(), Path("moved")]:
        path.chmod(0o555)
    before = sorted(os.listdir("moved"))
    with h5py.File(Path("moved", manifest("moved")["shards"][0]["file"])):
        assert same(Dataset("moved/manifest.json")[0], expected)
    assert sorted(os.listdir("moved")) == before


def test_holds_no_file_open():
    psutil = pytest.importorskip("psutil")
    convert(line_set(30), "out", size=32, shard_size=1)
    dataset = Dataset("out")
    assert len(list(dataset)) == 30
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(".h5")]


def test_splits():
    convert(line_set(20), "out", size=32, split="train=0.5,val=0.5")
    assert len(Dataset("out", "train")) + len(Dataset("out", split="val")) == 20
    for split in (None, "test"):
        with pytest.raises(UsageError, match="train, val"):
            Dataset("out", split)


def test_jpeg_is_much_smaller_and_the_same_to_the_reader():
    assert convert(SAMPLE, "small", image_codec="jpeg").bytes < convert(SAMPLE, "out").bytes / 6
    for (image, labels), (pixels, expected) in zip(Dataset("small"), Dataset("out"), strict=True):
        assert np.abs(image.astype(int) - pixels).mean() < 3
        assert same((pixels, labels), (pixels, expected))


def test_targets_none():
    convert(SAMPLE, "out", targets="none", size=64)
    assert Dataset("out")[0][1] == next(Dataset("out").batches(2))[1] == ()
    assert len(Dataset("out").sample(0).boxes) == 3


@pytest.mark.parametrize("harm", [os.remove, lambda file: os.truncate(file, 30_000)])
def test_a_missing_or_cut_shard_is_named(dataset, harm):
    name = manifest()["shards"][1]["file"]
    dataset[4]
    harm(f"out/{name}")
    for read in (lambda: dataset[5], lambda: Dataset("out")):
        with pytest.raises(DatasetError, match=name):
            read()


def test_never_mixes_versions(dataset):
    dataset[0]
    convert("src/labels.txt", "out", size=64, shard_size=4, pad=0)
    with pytest.raises(DatasetError, match="replaced"):
        dataset[1]


@pytest.mark.parametrize(
    ("size", "ranks"), [(3, 1), (3, 3), (1, 4), (2, 4), (4, 2), (32, 3), (2, 16)]
)
def test_batches_share_out_every_sample_evenly(dataset, size, ranks):
    index_of = {dataset[index][0].tobytes(): index for index in range(10)}
    shares = [list(dataset.batches(size, seed=5, rank=r, world_size=ranks)) for r in range(ranks)]
    assert {len(share) for share in shares} == {-(-10 // (size * ranks))}
    seen = []
    for images, labels in (batch for share in shares for batch in share):
        assert 1 <= len(images) <= size
        for row, image in enumerate(images):
            seen.append(index_of[image.tobytes()])
            assert same((image, [label[row] for label in labels]), dataset[seen[-1]])
    assert set(seen) == set(range(10))
    assert len(seen) == max(10, len(shares[0]) * ranks)


def test_batches_shuffle_by_seed(dataset):
    def epoch(**options):
        return next(dataset.batches(10, **options))[0]

    assert np.array_equal(epoch(seed=1), epoch(seed=1))
    assert not np.array_equal(epoch(seed=1), epoch(seed=2))
    assert np.array_equal(epoch(shuffle=False), stored("images"))


def test_labels_follow_a_transform(dataset):
    flipped, sample = Dataset("out", transform=flip), dataset.sample(0)
    image, labels = flipped[0]
    assert image.flags.c_contiguous
    assert same(
        (image, labels), (sample.image[:, ::-1], dataset.encoder.encode(*flip(*sample[:3])[1:]))
    )
    images, batch = next(flipped.batches(2, shuffle=False))
    assert same((images[0], [label[0] for label in batch]), (image, labels))


def test_a_transform_may_resize_and_return_lists_and_stray_boxes(dataset):
    def transform(image, boxes, classes):
        boxes = [(0, 10, 20, 10), (500, 10, 20, 10), (50, 20, 0, 5), (-9.9, 10, 20, 10)]
        return np.zeros((32, 96, 3), np.float32), boxes, [1.0, 0.0, 0.0, 0.0]

    _, labels = Dataset("out", transform=transform)[0]
    assert labels[0].shape == (1, 3, 3, 7)
    boxes, classes = dataset.encoder.resized((96, 32)).decode(labels)
    np.testing.assert_allclose(boxes, [[5, 10, 10, 10]], atol=1e-4)
    assert classes.tolist() == [1]
    empty = Dataset("out", transform=lambda image, boxes, classes: (image, [], []))
    assert not any(label.any() for label in next(empty.batches(2))[1])


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_in_worker_processes(dataset, method):
    expected = dataset[7]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert same(pool.apply(getitem, (dataset, 7)), expected)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_in_a_torch_data_loader(dataset, method):
    torch = pytest.importorskip("torch")
    expected = list(dataset.batches(4, shuffle=False))
    loader = torch.utils.data.DataLoader(dataset, 4, num_workers=2, multiprocessing_context=method)
    assert all(same(*pair) for pair in zip(loader, expected, strict=True))


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import yolo_labelgen.cli.main", "numpy h5py PIL tqdm"),
        ("from yolo_labelgen import Dataset, Encoder", "cv2 click PIL"),
        ("from yolo_labelgen import *", "torch dask distributed matplotlib"),
    ],
)
def test_imports_stay_light(code, absent):
    script = f"import sys; {code}; print(*set({absent.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
