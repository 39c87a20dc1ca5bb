import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
import xxhash
from PIL import Image

from yolo_labelgen import Dataset, Encoder, __version__, convert
from yolo_labelgen.settings.declare import option
from yolo_labelgen.settings.specs import LabelSettings

from helpers import ROOT, SAMPLE, manifest, photo, run, stored, write

SCHEMES = [
    "all-anchors",
    "best-anchor",
    "best-per-grid",
    "keras-yolo3",
    "yolov3-tf2",
    "paddledetection",
]


def test_the_worked_line_through_the_command():
    photo("images/87.jpg", (416, 416))
    write("labels.txt", "images/87.jpg 0 304 245 140 133 1 97 235 124 153 1 199 156 354 311")
    run("convert", "labels.txt", "-o", "out")
    assert manifest()["labels"] == ["label_13", "label_26", "label_52"]
    expected = [0.905393, 0.21875, 0.875, -0.052282, -0.047104, 0, 1]
    np.testing.assert_allclose(stored("label_13")[0, 4, 6, 2], expected, atol=1e-5)
    assert stored("box_offsets").tolist() == [0, 3]
    assert stored("boxes")[1].tolist() == [97, 235, 124, 153]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_shard_alone_is_enough_and_its_boxes_encode_to_its_labels(scheme):
    convert(SAMPLE, "out", targets=scheme, size="480x320", shard_size=4)
    for entry in manifest()["shards"]:
        data = Path("out", entry["file"]).read_bytes()
        assert (entry["bytes"], entry["checksum"]) == (
            len(data),
            f"xxh128:{xxhash.xxh128_hexdigest(data)}",
        )
        with h5py.File(Path("out", entry["file"])) as file:
            settings, names = (json.loads(file.attrs[name]) for name in ("settings", "labels"))
            encoder = Encoder.from_record(len(json.loads(file.attrs["classes"])), settings)
            assert names == ["label_10x15", "label_20x30", "label_40x60"]
            assert file["images"].shape == (entry["images"], 320, 480, 3)
            for row in range(entry["images"]):
                boxes = slice(*file["box_offsets"][row : row + 2])
                labels = encoder.encode(file["boxes"][boxes], file["classes"][boxes])
                assert all(
                    np.array_equal(file[n][row], x) for n, x in zip(names, labels, strict=True)
                )


def test_labels_take_a_few_kilobytes_an_image():
    result = convert(SAMPLE, "out", num_classes=80)
    assert result.bytes / result.images - 416 * 416 * 3 < 10_000


def test_boxes_with_no_slot_stay_in_the_list_and_are_reported():
    photo("a.jpg", (416, 416))
    write("labels.txt", "a.jpg" + "".join(f" 0 100 100 {20 + n} 20" for n in range(11)))
    done = run("convert", "labels.txt", "-o", "out")
    assert (
        "10 boxes with no slot (90.9%), kept in the box list; --size 640 would help" in done.stdout
    )
    assert (done.stderr, len(stored("boxes"))) == ("", 11)
    assert manifest()["settings"]["collisions"] == "overwrite"
    slots = convert("labels.txt", "out", collisions="keep").slots
    assert (slots.moved, slots.moved_poorly, slots.lost, slots.boxes_per_grid) == (
        8,
        4,
        2,
        [3, 3, 3],
    )
    photo("a.jpg", (3328, 3328))
    assert (
        "--tile 832 would help"
        in run("convert", "labels.txt", "-o", "out", "--coords", "image").stdout
    )


@pytest.mark.skipif(not shutil.which("h5dump"), reason="needs HDF5's tools")
def test_stock_hdf5_reads_a_shard():
    convert(SAMPLE, "out", size=32)
    done = subprocess.run(["h5dump", *Path("out").glob("*.h5")], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "images/cat.jpg" in done.stdout


@pytest.mark.parametrize("codec", ["raw", "jpeg"])
def test_format_version_1_still_opens(codec):
    """These datasets were written once, and must never be written again."""
    folder = ROOT / "tests/data/format_1" / codec
    run("verify", folder)
    dataset = Dataset(folder, "train")
    sample, (image, labels) = dataset.sample(0), dataset[0]
    assert (len(dataset), dataset.classes, sample.path) == (2, ["猫", "dog"], "图/red.png")
    assert np.abs(image[16, 16].astype(int) - [200, 0, 0]).max() <= 2
    assert sample.fit.to_source(sample.boxes).tolist() == [[20, 16, 16, 8]]
    np.testing.assert_allclose(
        labels[0][0, 0, 0], [0.5, 0.3125, 0.5, 0, np.log(0.5), 0, 1], atol=1e-6
    )
    assert np.array_equal(stored("label_1", folder)[0], labels[0])


def test_a_dataset_opens_after_a_label_option_is_added(monkeypatch):
    @dataclass(frozen=True)
    class Later(LabelSettings):
        smoothing: float = option(0.0, float, "X", "An option of some later release.")

    monkeypatch.setattr("yolo_labelgen.targets.encoder.LabelSettings", Later)
    dataset = Dataset(ROOT / "tests/data/format_1/raw", "train")
    assert (dataset.encoder.settings.smoothing, len(dataset[0][1])) == (
        0,
        len(dataset.encoder.grids),
    )


STORED_BY_RELEASE = {"0.2.0": "fec858536696df71"}


def test_stored_arrays_change_only_with_the_version():
    """A rerun keeps shards of the same version. So if this fails, raise it, and add a row above."""
    hasher = xxhash.xxh3_64()
    for name, size in (("a.png", (641, 481)), ("b.png", (1500, 900)), ("c.png", (90, 50))):
        Image.fromarray((np.indices((*size[::-1], 3)).sum(axis=0) ** 2 % 251).astype("u1")).save(
            name
        )
    write("labels.txt", "a.png 0 500 300 99 77 1 501 300 90 70\nb.png 1 700 400 555 333\nc.png")
    for options in ({}, {"targets": "best-anchor", "tile": 500, "collisions": "keep"}):
        convert("labels.txt", "out", **options)
        for name in ["images", "boxes", "classes", "fits", "source_sizes", *manifest()["labels"]]:
            hasher.update(stored(name).tobytes())
    assert hasher.hexdigest() == STORED_BY_RELEASE[__version__]
