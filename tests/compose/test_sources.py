"""Several sources in one dataset, and the recipe file."""

import pytest

from yolo_labelgen import UsageError, convert

from helpers import labelled, lay_out, manifest, named_set, run, stopped, summary, write


def named_boxes(source, **options):
    names, images = summary(source, **options)
    return [(split, names[int(box[0])], *box[1:]) for split, _, boxes in images for box in boxes]


@pytest.fixture(autouse=True)
def _sources(_in_empty_folder):
    named_set("dog", "fox", folder="voc")
    labelled(1, "yolo", row="1 .5 .4 .25 .1")
    write("yolo/classes.txt", "cat\ndog")
    lay_out({"a.jpg": None, "labels.txt": "a.jpg 0 40 35 20 30"}, "lines")


def test_formats_mix_and_classes_join_by_name():
    dog = "all", "dog"
    expected = [(*dog, 50, 50, 20, 30), ("all", "fox", 50, 50, 20, 30), (*dog, 100, 40, 50, 10)]
    assert named_boxes(["voc", "yolo"]) == expected
    assert manifest()["classes"] == ["dog", "fox", "cat"]
    text = run("convert", "voc", "yolo", "-o", "out").stdout
    assert "2 images, 2 boxes (voc) from voc" in text
    assert "1 image, 1 box (yolo) from yolo" in text
    run("check", "voc", "yolo")
    assert "for 3 boxes" in run("anchors", "voc", "yolo", "-k", 2).stdout


def test_a_later_sources_problems_keep_their_files_and_images():
    lay_out({"bad.jpg": None, "bad.txt": "1 .5 .4 .25 nan"}, "yolo")
    result = convert(["voc", "yolo"], "out", on_error="skip")
    assert [item.path for item in result.skipped] == ["bad.jpg"]
    assert next(iter(result.problems)).file.endswith("bad.txt")


def test_ids_beside_names_need_names():
    stopped(["voc", "lines"], "ids with no names", "--classes")
    assert named_boxes(["voc", "lines"], classes="fox,dog")[-1][1] == "fox"


def test_a_source_with_no_splits_beside_one_that_has_them():
    named_set("dog", folder="split/val")
    (choice,) = stopped(["voc", "split"], "has no splits")
    assert convert(["voc", "split"], "out", **choice).images == 3


def test_two_sources_that_label_one_image_make_one_sample():
    lay_out({"more.txt": "a.jpg 1 100 40 50 10"}, "lines")
    result = convert(["lines/labels.txt", "lines/more.txt"], "out")
    assert (result.images, result.boxes, [source.boxes for source in result.sources]) == (
        1,
        2,
        [1, 1],
    )


def test_a_source_that_gives_no_box_is_named():
    stopped(["voc", "yolo"], "yolo: no box is left", classes="fox", drop_unlisted=True)


RECIPE = """
output = "../out"
size = 64
map = ["fox=dog"]
classes = "names.txt"

[[source]]
path = "../voc"
split = "val"

[[source]]
path = '..\\lines\\labels.txt'
split = "train"
boxes = "ltwh"
coords = "image"
classes = ["cat"]
"""


def test_a_recipe():
    write("plans/recipe.toml", RECIPE.replace("\n", "\r\n"), "utf-8-sig")
    write("plans/names.txt", "cat\ndog")
    run("convert", "--config", "plans/recipe.toml", "--size", 96)
    assert (manifest()["settings"]["size"], manifest()["classes"]) == ([96, 96], ["cat", "dog"])
    box = 50, 50, 20, 30
    assert named_boxes(None, config="plans/recipe.toml") == [
        ("train", "cat", *box),
        *[("val", "dog", *box)] * 2,
    ]
    assert convert("voc", "other", config="plans/recipe.toml").images == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sise = 64", "no key 'sise' at the top; did you mean 'size'"),
        ("[[source]]\npath = 'voc'\nsize = 64", "move it above"),
        ("[[source]]\nsplit = 'val'", "has no path"),
        ('images = "C:\\Users"', "single quotes"),
        ("size = 'big'", "--size is 'big'"),
    ],
)
def test_mistakes_in_a_recipe(text, cause):
    with pytest.raises(UsageError, match=cause):
        convert("voc", "out", config=write("recipe.toml", text))
