import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import xxhash

from yolo_labelgen import Dataset, Encoder, convert

from helpers import ROOT, SAMPLE, manifest, photo, run, stored, write

SCHEMES = ["all-anchors", "best-anchor", "keras-yolo3", "yolov3-tf2", "paddledetection"]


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
    assert "2 boxes with no slot" in run("convert", "labels.txt", "-o", "out").stderr
    assert len(stored("boxes")) == 11
    assert (
        "10 without one"
        in run("convert", "labels.txt", "-o", "out", "--collisions", "overwrite").stdout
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
