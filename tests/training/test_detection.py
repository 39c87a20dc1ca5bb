"""From a photo to boxes, and from boxes to a score."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from yolo_labelgen import (
    Canvas,
    Dataset,
    Detections,
    Encoder,
    LabelgenError,
    UsageError,
    convert,
    draw,
    evaluate,
)
from yolo_labelgen.geometry import iou, to_xyxy
from yolo_labelgen.targets.predictions import suppress

import scenes
from helpers import ROOT, SAMPLE, photo, stored, write

TRUTH = np.array([[100, 90, 60, 40], [200, 150, 30, 90]]), [1, 0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"image_codec": "jpeg"},
        {"size": "96x64", "resize": "top-left", "pad": 3},
        {"exif": "ignore"},
    ],
)
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_prepare_gives_the_stored_pixels_from_a_manifest_alone(options, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6 if suffix == "jpg" else 1
    file = photo(f"a.{suffix}", (1901, 1003), exif=exif)
    convert(write("labels.txt", str(file)), "out", **options)
    sample, canvas = (
        Dataset("out").sample(0),
        Canvas.from_manifest(shutil.copy("out/manifest.json", "model.json")),
    )
    assert canvas == Dataset("out").canvas
    for given_as in [file, file.read_bytes()] + [np.asarray(Image.open(file))] * (suffix == "png"):
        image, fit = canvas.prepare(given_as)
        assert np.array_equal(image, sample.image)
        assert fit == sample.fit
    assert Encoder.from_manifest("model.json").settings == Dataset("out").encoder.settings


def test_a_photo_is_cut_into_the_datasets_tiles():
    convert(write("labels.txt", str(photo("a.jpg", (700, 300)))), "out", tile=200, size=64)
    images, fits = zip(*Dataset("out").canvas.tiles("a.jpg"), strict=True)
    assert np.array_equal(images, stored("images"))
    assert np.array_equal(fits, stored("fits"))
    with pytest.raises(LabelgenError, match=r"labels\.txt is damaged"):
        Canvas().prepare("labels.txt")
    with pytest.raises(UsageError, match="uint8"):
        Canvas().prepare(np.zeros((9, 9, 3)))


def perfect_outputs(size, sigmoid, scheme):
    """What a network that had learnt TRUTH would give, under a loss with these sigmoids."""
    outputs = []
    for label in Encoder(2, size, "best-anchor").encode(*TRUTH):
        label[..., 4] = label[..., 4].clip(0)
        squashed = {"all": [0, 1, 4, 5, 6], "scores": [4, 5, 6], "none": []}[sigmoid]
        chances = label[..., squashed].astype(float).clip(1e-5, 1 - 1e-5)
        label[..., squashed] = np.log(chances / (1 - chances))
        outputs.append(label if scheme == "best-anchor" else label[..., [4, 0, 1, 2, 3, 5, 6]])
    return outputs


LAYOUTS = {
    "last": lambda t: t,
    "first": lambda t: t.reshape(*t.shape[:2], -1).transpose(2, 0, 1),
    "folded": lambda t: t.reshape(*t.shape[:2], -1),
    "anchors first": lambda t: t.transpose(2, 0, 1, 3),
    "anchors, channels": lambda t: t.transpose(2, 3, 0, 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("sigmoid", ["all", "scores", "none"])
@pytest.mark.parametrize("scheme", ["best-anchor", "all-anchors", "best-per-grid"])
def test_detect_at_any_size_and_layout(layout, sigmoid, scheme):
    encoder = Encoder(2, 416, scheme)
    outputs = list(map(LAYOUTS[layout], perfect_outputs((320, 224), sigmoid, scheme)))
    batch = encoder.detect([np.stack([output] * 3) for output in outputs], sigmoid=sigmoid)
    assert len(batch) == 3
    for boxes, scores, classes in (encoder.detect(outputs, sigmoid=sigmoid), batch[2]):
        np.testing.assert_allclose(boxes[np.argsort(boxes[:, 0])], TRUTH[0], atol=0.01)
        assert (classes[np.argsort(boxes[:, 0])].tolist(), scores.min() > 0.99) == (TRUTH[1], True)
    assert len(encoder.decode_predictions(outputs, sigmoid).scores) == 3 * 70 * 21


@pytest.mark.parametrize(("scheme", "chance"), [("all-anchors", 0.5), ("best-per-grid", 0.25)])
def test_a_score_follows_the_schemes_loss(scheme, chance):
    outputs = [np.zeros((side, side, 3, 9)) for side in (1, 2, 4)]
    scores = Encoder(4, 32, scheme).decode_predictions(outputs, "all").scores
    assert scores == pytest.approx(0.5 * chance)


def test_detect_asks_what_it_cannot_know():
    outputs = perfect_outputs(416, "all", "all-anchors")
    with pytest.raises(UsageError, match="sigmoid"):
        Encoder(2).detect(outputs)
    with pytest.raises(UsageError, match="in that order"):
        Encoder(2).detect(outputs[::-1], sigmoid="all")
    assert len(Encoder(2).detect(outputs, threshold=1, sigmoid="all").boxes) == 0


@given(st.integers(0, 99), st.sampled_from([0, 1, 5, 400]))
def test_suppression_equals_the_plain_loop(seed, count):
    random = np.random.default_rng(seed)
    found = Detections(
        random.uniform(20, 60, (count, 4)), random.random(count), random.integers(2, size=count)
    )
    kept, xyxy = [], to_xyxy(found.boxes)
    for box in np.argsort(-found.scores):
        rivals = [other for other in kept if found.classes[other] == found.classes[box]]
        if not (iou(xyxy[rivals], xyxy[box]) > 0.45).any():
            kept.append(box)
    assert np.array_equal(suppress(found, 0.45).boxes, found.boxes[kept])


def test_evaluate(capfd):
    convert(SAMPLE, "out", size=128)
    dataset = Dataset("out")
    perfect = [(s.boxes, np.ones(len(s.boxes)), s.classes) for s in map(dataset.sample, range(7))]
    assert evaluate(dataset, perfect)[:2] == pytest.approx((1, 1))
    assert evaluate(dataset, [([], [], [])] * 7)[:2] == (0, 0)
    perfect[1] = (perfect[1][0] * [1, 1, 0.72, 1], *perfect[1][1:])  # The cat's IoU is now 0.72.
    scores = evaluate(dataset, perfect)
    assert scores.classes["cat"] == pytest.approx((0.5, 1, 1))
    assert (scores.ap, scores.ap50) == pytest.approx((10.5 / 11, 1))
    assert capfd.readouterr() == ("", "")
    with pytest.raises(UsageError, match="7 samples, but 6"):
        evaluate(dataset, perfect[1:])


def test_a_crowded_image_can_score_one():
    photo("a.jpg", (416, 416))
    convert(
        write(
            "labels.txt",
            "a.jpg" + "".join(f" 0 {9 + n % 20 * 20} {9 + n // 20 * 20} 9 9" for n in range(300)),
        ),
        "out",
    )
    sample = Dataset("out").sample(0)
    assert evaluate(
        Dataset("out"), [(sample.boxes, np.ones(300), sample.classes)]
    ).ap == pytest.approx(1)


def test_draw_leaves_its_image_alone():
    image = np.zeros((200, 300, 3), np.uint8)
    drawn = np.asarray(
        draw(
            image, Detections(TRUTH[0], np.array([0.9, 0.5]), np.array(TRUTH[1])), names=["a", "b"]
        )
    )
    assert (image.any(), drawn[90, 70].any(), drawn[90, 100].any(), drawn[62, 72].any()) == (
        False,
        True,
        False,
        True,
    )
    assert draw(photo("a.jpg"), []).size == (200, 100)


def test_the_example_learns_what_it_has_not_seen():
    pytest.importorskip("torch")
    random = np.random.default_rng(0)
    truth = []
    for _ in range(60):
        low = random.integers(0, 56, 2)
        truth.append(
            ((96, 96), np.array([[random.integers(2), *low, *low + random.integers(20, 40, 2)]]))
        )
    scenes.write_scenes("set", "voc", truth, scenes.usual_reading("voc"))
    for number, (size, ((id, *corners),)) in enumerate(truth):
        image = Image.new("RGB", size)
        image.paste(["red", "cyan"][id], tuple(corners))
        image.save(f"set/{number}.png")
    script = [
        sys.executable,
        ROOT / "examples/train_tiny.py",
        "set",
        "--size",
        "96",
        "--epochs",
        "40",
    ]
    done = subprocess.run(
        script, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert done.returncode == 0, done.stderr
    assert float(re.match(r"AP50 ([\d.]+)", done.stdout)[1]) > 0.9
    assert Image.open("prediction.png").size == (96, 96)
