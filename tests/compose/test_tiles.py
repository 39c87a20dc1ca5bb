import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from yolo_labelgen import Dataset, UsageError, convert

from helpers import cut_in_half, line_set, manifest, photo, published, run, stored, write


def samples(folder="out", split=None):
    dataset = Dataset(folder, split)
    return list(map(dataset.sample, range(len(dataset))))


@pytest.mark.parametrize(("tile", "size"), [(416, 416), ("500x300", 320), (900, 224)])
def test_white_squares_are_whole_in_some_tile_and_lead_back(tile, size):
    image, places = Image.new("L", (2003, 1201)), [(0, 0), (390, 280), (1963, 1161), (1000, 600)]
    for x, y in places:
        image.paste(255, (x, y, x + 40, y + 40))
    image.save("a.png")
    truth = np.array([[x + 20, y + 20, 40, 40] for x, y in places])
    write("labels.txt", "a.png" + "".join(" 0 {} {} {} {}".format(*box) for box in truth))
    assert convert("labels.txt", "out", tile=tile, size=size, pad=0).images_decoded == 1
    whole = set()
    for sample in samples():
        for box, back in zip(sample.boxes, sample.fit.to_source(sample.boxes), strict=True):
            whole |= set(np.flatnonzero(abs(truth - back).max(axis=1) < 0.01).tolist())
            (left, top), (right, bottom) = (
                np.rint(box[:2] + s * (box[2:] / 2 - 1)).astype(int) for s in (-1, 1)
            )
            assert sample.image[top:bottom, left:right].min(initial=255) > 200
    assert whole == {0, 1, 2, 3}


def test_windows_overlap_and_the_last_is_flush():
    photo("a.jpg", (250, 60))
    convert(write("labels.txt", "a.jpg"), "out", tile=100, size=64)
    corners = [
        sample.fit.to_source([[0, 13, 0, 0]])[0, :2].round(6).tolist() for sample in samples()
    ]
    assert corners == [[0, 0], [80, 0], [150, 0]]
    assert stored("source_sizes").tolist() == [[250, 60]] * 3


def test_a_cut_box_stays_where_enough_is_left():
    photo("a.jpg", (200, 100))
    write("labels.txt", "a.jpg 0 94 20 20 10 0 95 50 20 10")
    for least, expected in [(0.25, [2, 1]), (0.1, [2, 2]), (1, [2, 0])]:
        convert("labels.txt", "out", tile=100, overlap=0, min_visible=least)
        assert [len(sample.boxes) for sample in samples()] == expected


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.integers(0, 199)] * 2, *[st.integers(1, 150)] * 2), min_size=1, max_size=6, unique=True),
       st.integers(30, 400), st.sampled_from([0, 0.2, 0.5]))  # fmt: skip
def test_tiles_hold_what_a_plain_search_finds_and_no_box_vanishes(boxes, tile, overlap):
    photo("a.png", (350, 349))
    write(
        "labels.txt",
        "a.png" + "".join(f" {n} {x} {y} {w} {h}" for n, (x, y, w, h) in enumerate(boxes)),
    )
    options = {
        "boxes": "ltwh",
        "coords": "image",
        "class_at": "first",
        "size": 32,
        "resize": "stretch",
    }
    convert("labels.txt", "out", tile=tile, overlap=overlap, targets="none", **options)
    found = samples()
    for n, (x, y, w, h) in enumerate(boxes):
        windows = np.array([s.fit.to_source([[16, 16, 32, 32]])[0] for s in found])
        low = np.maximum(windows[:, :2] - windows[:, 2:] / 2, [x, y])
        high = np.minimum(windows[:, :2] + windows[:, 2:] / 2, [x + w, y + h])
        visible = (high - low).clip(0).prod(axis=1) / (w * h)
        holders = np.array([n in sample.classes for sample in found])
        is_enough = visible >= 0.25 - 1e-6
        assert (holders == is_enough).all() if is_enough.any() else holders.sum() == 1


def test_reruns_reuse_each_tiles_own_pixels_and_splits_keep_an_image_whole():
    options = {"tile": 64, "size": 64, "shard_size": 10, "split": "train=0.5,val=0.5"}
    assert convert(line_set(8), "out", **options).images_decoded == 8
    assert len(set(stored("image_keys").tolist())) == manifest()["images"] == 64
    train, val = ({sample.path for sample in samples("out", split)} for split in ("train", "val"))
    assert train.isdisjoint(val)
    assert convert("src/labels.txt", "out", **options, targets="best-anchor").images_decoded == 0
    cut_in_half("src/3.jpg")
    options |= {"overlap": 0.5, "on_error": "skip"}
    assert len(convert("src/labels.txt", "out", **options).skipped) == 1
    convert("src/labels.txt", "fresh", **options)
    assert published("out") == published("fresh")
    run("verify", "out")


def test_too_many_tiles_are_refused():
    photo("a.jpg", (2000, 2000))
    with pytest.raises(UsageError, match="limit of 100,000"):
        convert(write("labels.txt", "a.jpg"), "out", tile=4)
    with pytest.raises(UsageError, match="needs --tile"):
        convert("labels.txt", "out", overlap=0.5)
