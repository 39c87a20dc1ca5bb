import numpy as np
import pytest
from PIL import Image

from yolo_labelgen import convert

from helpers import failure, outcome, photo, summary, write


def boxes(count, low, high, seed=0):
    """Corners of boxes between `low` and `high`."""
    corners = np.random.default_rng(seed).integers(low, high, (count, 2, 2))
    return (np.sort(corners, axis=1) + np.array([[0], [2]])).reshape(-1, 4)


def line(corners, layout="cxcywh"):
    first, second = corners[:, :2], corners[:, 2:]
    if layout != "xyxy":
        first, second = (first + second) / 2 if layout == "cxcywh" else first, second - first
    return "a.jpg " + " ".join("0 {} {} {} {}".format(*row) for row in np.hstack([first, second]))


def stops(content, names, **settled):
    """Skipping does not pass it; giving the option does."""
    assert names in failure(write("labels.txt", content), on_error="skip")
    assert outcome("labels.txt", **settled)[1]


@pytest.fixture(autouse=True)
def _image(_in_empty_folder):
    photo("a.jpg", (640, 640))


def test_canvas_coordinates():
    stops(line(boxes(20, 0, 414)), "--coords canvas", coords="image")


def test_too_few_boxes_to_tell_get_a_warning():
    problems, succeeded = outcome(write("labels.txt", line(boxes(19, 0, 414))))
    assert succeeded
    assert "--coords canvas" in str(problems[0])


def test_canvas_coordinates_need_the_resize_unless_nothing_is_resized():
    assert "--resize" in failure(write("labels.txt", line(boxes(3, 0, 414))), coords="canvas")
    photo("a.jpg", (416, 416))
    assert outcome("labels.txt", coords="canvas")[1]


@pytest.mark.parametrize("layout", ["ltwh", "xyxy"])
def test_other_layouts(layout):
    stops(line(boxes(30, 0, 638), layout), f"use --boxes {layout};", boxes="cxcywh")


def test_relative_coordinates():
    stops("a.jpg 0 0.5 0.5 0.2 1", "--coords relative", coords="image")


def test_a_stray_class_id():
    stops("a.jpg 0 600 9 9 9 15 50 50 9 9", "--num-classes 16", num_classes=16)
    problems, succeeded = outcome(write("labels.txt", "a.jpg 0 600 9 9 9 9 50 50 9 9"))
    assert (succeeded, problems[0].kind) == (True, "class-gap")


def test_gbk():
    photo("汽车.jpg")
    stops(
        "a.jpg\n汽车.jpg".encode("gbk"),
        "labels.txt:2: not utf-8 text; name its encoding, such as --encoding gbk",
        encoding="gbk",
    )


@pytest.fixture
def _sideways():
    exif = Image.Exif()
    exif[0x0112] = 6
    photo("a.jpg", (400, 200), exif=exif)


@pytest.mark.usefixtures("_sideways")
def test_boxes_that_fit_only_the_stored_pixels():
    stops("a.jpg 0 190 100 100 50", "--exif ignore", exif="apply")
    assert outcome("labels.txt", exif="ignore") == ([], True)
    assert outcome(write("labels.txt", "a.jpg 0 100 300 100 50")) == ([], True)


@pytest.mark.usefixtures("_sideways")
def test_a_declared_size_that_fits_only_the_stored_pixels():
    write("a.xml", "<annotation><size><width>400</width><height>200</height></size></annotation>")
    assert "--exif" in failure("a.xml", on_error="skip")
    assert outcome("a.xml", exif="ignore")[1]
    assert outcome("a.xml", exif="apply")[1]


@pytest.mark.parametrize("seed", range(10))
def test_clean_data_trips_none(seed):
    problems, succeeded = outcome(write("labels.txt", line(boxes(25, 0, 638, seed))))
    assert succeeded
    assert {problem.kind for problem in problems} <= {"poor-anchors"}


def test_a_keras_file_that_holds_sizes():
    photo("k.jpg")
    source = write("k.txt", "k.jpg " + " ".join(f"{100 + n},50,20,30,0" for n in range(10)))
    assert "--boxes ltwh" in failure(source, on_error="skip")
    assert summary(source, boxes="ltwh")[1][0][2][0] == [0, 110, 65, 20, 30]
    assert convert(source, "out", boxes="xyxy").repairs == {"swapped-corners": 10}
