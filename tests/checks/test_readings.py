"""What the numbers mean: a doubt stops the run, and every choice that it offers goes on."""

import json

import numpy as np
import pytest
from PIL import Image

from yolo_labelgen import UsageError, convert

import scenes
from helpers import kinds, labelled, lay_out, photo, stopped, stored, summary, voc_of, write


def boxes(count, high, seed=0):
    corners = np.random.default_rng(seed).integers(0, high - 2, (count, 2, 2))
    return (np.sort(corners, axis=1) + np.array([[0], [2]])).reshape(-1, 4)


def line_file(corners, layout="cxcywh"):
    first, second = corners[:, :2], corners[:, 2:]
    if layout != "xyxy":
        first, second = (first + second) / 2 if layout == "cxcywh" else first, second - first
    groups = ("0 {} {} {} {}".format(*row) for row in np.hstack([first, second]))
    return write("labels.txt", "a.jpg " + " ".join(groups))


def coco_file(bboxes, **extra):
    annotations = [{"image_id": 1, "category_id": 1, "bbox": bbox} | extra for bbox in bboxes]
    content = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "a"}]}
    return write("a.json", json.dumps(content | {"annotations": annotations}))


def answered(source, *words, **options):
    """Stop, and see that each choice then converts."""
    choices = stopped(source, *words, **options)
    assert choices
    for choice in choices:
        convert(source, "out", replace=True, **options | choice)
    return choices


@pytest.fixture(autouse=True)
def _image(_in_empty_folder):
    photo("a.jpg", (640, 640))


@pytest.mark.parametrize("format", scenes.USUAL)
def test_a_wrong_reading_stops_or_stores_the_true_boxes_and_its_options_read_it(format):
    random, usual = np.random.default_rng(0), scenes.usual_reading(format)
    for reading in scenes.wrong_readings(format)[:: 1 + 2 * ("class_at" in usual)]:
        truth = scenes.random_scenes(random, 60)
        scenes.write_scenes("set", format, truth, reading)
        assert scenes.verdict("set", "out", truth) != "wrong", reading
        assert scenes.verdict("set", "out", truth, **reading, resize="stretch") == "true", reading


@pytest.mark.parametrize("format", scenes.USUAL)
@pytest.mark.parametrize("count", [1, 10, 40])
def test_the_right_reading_does_not_stop(format, count):
    random = np.random.default_rng(count)
    for _ in range(3):
        truth = scenes.random_scenes(random, count)
        scenes.write_scenes("set", format, truth, scenes.usual_reading(format))
        may_be_canvas = format == "lines" and max(rows[:, 1:].max() for _, rows in truth) <= 417
        assert scenes.verdict("set", "out", truth) in ("true", "stopped" * bool(may_be_canvas))


def test_one_box_of_a_line_file_may_be_in_canvas_pixels_but_other_formats_need_evidence():
    choices = answered(write("labels.txt", "a.jpg 0 200 200 50 50"), "within 416x416")
    assert choices[0] == {"coords": "canvas", "resize": "stretch"}
    assert choices[-1] == {"coords": "image"}
    assert convert(coco_file([[175, 175, 50, 50]]), "other").boxes == 1
    answered(coco_file([[20 * n, 20 * n, 30, 30] for n in range(20)]), "--coords canvas")


def test_canvas_pixels_need_the_resize_unless_nothing_is_resized():
    answered(line_file(boxes(3, 416)), "--resize stretch", coords="canvas", accept="clipped")
    photo("a.jpg", (416, 416))
    assert convert("labels.txt", "out", coords="canvas").boxes == 3


@pytest.mark.parametrize("layout", ["ltwh", "xyxy"])
def test_another_layout_fits_better(layout):
    choices = stopped(line_file(boxes(30, 640), layout), f"use --boxes {layout};")
    assert convert("labels.txt", "out", **choices[0]).repairs == {}
    assert "clipped" in convert("labels.txt", "out", **choices[-1]).repairs


def test_two_boxes_are_evidence_for_a_likely_reading_and_not_for_a_rare_one():
    inside = [[300 + n, 300, 200, 200] for n in range(40)]
    left = np.array(
        [[0, n, 50, n + 50] for n in (100, 200)] + [[300, 300, 500, 500 + n] for n in range(40)]
    )
    stopped(line_file(left, "ltwh"), "--boxes ltwh")
    assert convert(coco_file([*inside, [600, 99, 50, 50], [600, 199, 50, 50]]), "out").boxes == 42


def test_fractions_where_pixels_are_expected():
    answered(write("labels.txt", "a.jpg 0 0.5 0.5 0.2 1"), "--coords relative")
    write(
        "labels.txt", "a.jpg 0 .5 .5 .2 .2" + "".join(f" 0 {500 + n} 300 50 50" for n in range(20))
    )
    assert kinds(convert(write("more.txt", "a.jpg 0 600 9 9 9"), "out")) != ["mixed-units"]
    with pytest.raises(Exception, match="is in fractions, where pixels are expected"):
        convert("labels.txt", "out")


def test_one_label_file_in_pixels_is_an_error_and_not_a_box_over_the_whole_image():
    labelled(20)
    write("set/n3.txt", "0 50 50 100 100")
    assert [item.path for item in convert("set", "out", on_error="skip").skipped] == ["n3.jpg"]


def test_an_option_that_would_make_specks_of_fractions_is_questioned():
    stopped(labelled(2), "--coords relative", coords="image")


@pytest.mark.parametrize(
    "option", [{"class_at": "last"}, {"first_class": 1}, {"yolo_rows": "polygons"}]
)
def test_an_option_that_a_format_cannot_obey_is_refused(option):
    with pytest.raises(UsageError, match="has no meaning"):
        convert(coco_file([[1, 1, 5, 5]]), "out", **option)
    with pytest.raises(UsageError, match="--coords declared has no meaning"):
        convert(labelled(1), "out", coords="declared")


def test_the_class_last_with_no_names():
    rows = (f"{300 + n} {300 - n} 50 60 {1 + n % 2}" for n in range(30))
    choices = stopped(write("labels.txt", "a.jpg " + " ".join(rows)), "--class-at last")
    assert convert("labels.txt", "out", coords="image", **choices[0]).classes == ["0", "1", "2"]
    write("labels.txt", "a.jpg 600 300 50 60 traffic light 500 300 50 60 cat")
    assert summary("labels.txt", class_at="last")[0] == ["cat", "traffic light"]


def test_a_stray_class_id():
    answered(write("labels.txt", "a.jpg 0 600 90 99 99 15 50 50 99 99"), "--num-classes 16", coords="image", class_at="first", boxes="cxcywh")  # fmt: skip
    assert "class-gap" in kinds(
        convert(write("labels.txt", "a.jpg 0 600 9 9 9 9 50 50 9 9"), "out")
    )


def test_gbk():
    photo("汽车.jpg")
    answered(write("labels.txt", "a.jpg\n汽车.jpg".encode("gbk")), "labels.txt:2: not utf-8 text")


@pytest.mark.parametrize(
    ("bbox", "kind"),
    [
        ([-9, 0, 50, 50], "clipped"),
        ([9, 0, 0, 50], "zero-area"),
        ([-99, 0, 50, 50], "outside-image"),
    ],
)
def test_a_repair_is_for_a_slip(bbox, kind):
    def source(bad):
        good = [[500, 20 * n, 100, 20] for n in range(30 - bad)]
        return coco_file(good + [[bbox[0], 60 * n, *bbox[2:]] for n in range(bad)])

    photo("b.jpg")
    assert stopped(source(4), "4 of 30 boxes")[0]["accept"] == [kind]
    if kind != "outside-image":
        assert convert(source(4), "out", accept=kind).repairs == {kind: 4}
        assert convert(source(3), "out").repairs == {kind: 3}


def test_a_small_split_that_does_not_fit_is_not_hidden_by_a_large_one():
    labelled(40, "set/train")
    labelled(3, "set/val", row="0 .99 .5 .1 .3")
    stopped("set", "3 of 3 boxes in val", boxes="cxcywh")


@pytest.mark.parametrize(
    "row",
    ["0 .25 .5 .1 .3 .24 .4 .26 .6", "0 .25 .5 .1 .3 .24 .4 2 0 0 0", "0 .25 .5 .1 .3 .24 .4 2", "0 .25 .5 .1 .3 .8 4"],
)  # fmt: skip
def test_long_rows_that_are_a_box_and_more(row):
    stopped(labelled(2, row=row), "n0.txt:1", "--yolo-rows keypoints")
    assert summary("set", yolo_rows="keypoints")[1][0][2] == [[0, 50, 50, 20, 30]]


def test_polygons_are_mentioned_and_outrank_a_yaml_when_stated():
    lay_out({"d.yaml": "train: .\nnames: [a]"})
    assert "polygons" in kinds(convert(labelled(1, row="0 .2 .35 .3 .35 .25 .65"), "out"))
    lay_out({"d.yaml": "train: .\nkpt_shape: [1, 2]\nnames: [a]"})
    assert summary("set", yolo_rows="polygons")[1][0][2] == [[0, 50, 50, 20, 30]]


def test_rotation_and_ignore():
    turned = [[0, 100, 60, 20, 100]]
    assert summary(coco_file([[50, 50, 100, 20]], attributes={"rotation": 270}))[1][0][2] == turned
    attribute = (
        "<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>"
    )
    lay_out({"a.jpg": None, "a.xml": voc_of("a", extra=attribute)})
    assert summary("set")[1][0][2] == [[0, 50, 50, 32.32, 35.98]]
    stopped(coco_file([[50, 50, 100, 20]], ignore=1), "no box is left", "--keep-crowd")


def turned_photo(name, orientation=6):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return photo(name, (400, 200), exif=exif)


def test_boxes_that_fit_only_the_stored_pixels():
    turned_photo("a.jpg")
    answered(write("labels.txt", "a.jpg 0 190 100 100 50"), "--exif ignore")
    assert kinds(convert("labels.txt", "out", exif="ignore")) == []
    assert kinds(convert(write("labels.txt", "a.jpg 0 100 300 100 50"), "out")) == ["exif-turned"]


def test_a_declared_size_that_fits_only_the_stored_pixels():
    turned_photo("a.jpg")
    size = "<size><width>400</width><height>200</height></size>"
    answered(write("a.xml", f"<annotation>{size}</annotation>"), "--exif")


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_exif_that_not_every_tool_obeys(suffix):
    turned_photo(f"b.{suffix}")
    answered(write("labels.txt", f"b.{suffix} 0 100 100 50 50"), "PNG or WebP")
    assert convert(write("labels.txt", f"b.{suffix} 0 100 300 50 50"), "out").boxes == 1


@pytest.mark.parametrize(("labelled_on", "size"), [(416, 640), (416, 320), (608, 416)])
def test_labels_in_the_pixels_of_another_canvas(labelled_on, size):
    photo("a.jpg", (1600, 1200))
    corners, coords = boxes(40, labelled_on), f"{labelled_on}x{labelled_on}"
    source = line_file(corners)
    assert {"coords": coords, "resize": "stretch"} in answered(source, coords, size=size)

    convert(source, "out", size=size, coords=labelled_on, resize="stretch")
    centres = corners.reshape(-1, 2, 2).mean(axis=1) * size / labelled_on
    assert stored("boxes")[:, :2] == pytest.approx(centres, abs=0.01)
