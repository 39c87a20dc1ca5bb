"""No label goes unread, and no path is guessed across splits."""

import os
import unicodedata

import pytest

from yolo_labelgen import DataError, convert

from helpers import failure, kinds, labelled, lay_out, run, stopped, summary, voc_of, write

ROW = "0 .25 .5 .1 .3\n"
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need privileges")


def split_sizes(source="set", **options):
    return {
        name: part.images
        for name, part in convert(source, "out", replace=True, **options).splits.items()
    }


@pytest.mark.parametrize(
    ("image", "label"),
    [("DSC1.JPG", "dsc1.txt"), ("x.png", "x.png.txt"), ("x.jpg.jpg", "x.jpg.txt"), (unicodedata.normalize("NFD", "é.jpg"), "é.TXT")],
)  # fmt: skip
def test_names_pair_across_spellings(image, label):
    assert convert(lay_out({image: None, label: ROW}), "out", strict=True).boxes == 1


def test_the_closest_name_wins():
    lay_out({"a.jpg": None, "a.png": None, "a.jpg.txt": ROW, "a.png.txt": "0 .5 .4 .25 .1"})
    assert [boxes[0][1] for *_, boxes in summary("set")[1]] == [50, 100]


def test_many_images_with_no_label_file():
    labelled(18)
    lay_out({"u1.jpg": None, "u2.jpg": None})
    assert convert("set", "out").repairs == {"no-label": 2}
    lay_out({"u3.jpg": None})
    choices = stopped("set", "3 of 21 images", "'u1.jpg'")
    assert [convert("set", "out", strict=True, **choice).images for choice in choices] == [21, 18]


@pytest.mark.parametrize("folder", ["batch2", "val", "images/more"])
def test_a_whole_folder_with_no_labels(folder):
    labelled(30, "set/batch1")
    stopped(lay_out({f"{folder}/a.jpg": None, f"{folder}/b.jpg": None}), "2 of 2 images")


def test_a_split_with_few_unlabelled_images_in_each_of_its_folders():
    labelled(30, "set/train")
    labelled(1, "set/val/a")
    stopped(lay_out({"val/a/x.jpg": None, "val/b/y.jpg": None}), "2 of 3 images in val")


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"x.jpg": None, "x.json": '{"shapes": [{"points": []}]}'}, "x.json"),
        ({"x.jpg": None, "boxes.csv": "x.jpg,1,2,3,4,cat"}, "boxes.csv"),
        ({"x.cr2": "raw", "x.txt": ROW}, "x.cr2"),
    ],
)
def test_a_label_that_would_go_unread_is_an_error(files, named):
    labelled(20)
    assert named in failure(lay_out(files))


def test_a_caption_beside_a_background_image_labels_nothing():
    labelled(20)
    assert convert(lay_out({"x.jpg": None, "x.json": '{"title": "sky"}'}), "out").background == 1


def test_voc_in_another_case_or_with_boxes_elsewhere():
    shouted = (
        voc_of("cat")
        .replace("annotation", "ANNOTATION")
        .replace("bndbox", "BndBox")
        .replace("xmin", "XMin")
    )
    assert convert(lay_out({"a.jpg": None, "a.xml": shouted}), "first").boxes == 1
    lay_out({"b.jpg": None, "b.xml": voc_of("cat").replace("object", "item")})
    assert "<item> holds a box" in failure("set")


def test_a_folder_of_labels_whose_images_are_gone():
    labelled(3, "set/a")
    lay_out({"b/x.txt": ROW, "b/y.txt": ROW})
    assert "y.txt: the label file has no image" in failure("set")


def test_other_pictures_are_not_samples():
    labelled(3, "set/photos")
    lay_out({"logo.png": None, "docs/a.png": None, "docs/b.png": None})
    assert convert("set", "out").images == 3
    run("show", "out", "--save", "set/photos/look.jpg", "--plot", "set/photos/plot.png")
    assert convert("set", "out", strict=True).images == 3


@pytest.mark.parametrize(
    "lists",
    [
        {"ImageSets/Main/train2012.txt": "a\nb", "ImageSets/Main/val2012.txt": "c", "ImageSets/Main/train_val.txt": "a -1"},
        {"ImageSets/Main/cat_train.txt": "a.jpg 1\nb.jpg -1", "ImageSets/Main/cat_val.txt": "c.jpg -1\nb.jpg 1"},
        {"train_list.txt": "JPEGImages/a.jpg Annotations/a.xml\nJPEGImages/b.jpg Annotations/b.xml", "val_list.txt": "JPEGImages/c.jpg Annotations/c.xml"},
    ],
)  # fmt: skip
def test_voc_lists(lists):
    for name in "abc":
        lay_out({f"JPEGImages/{name}.jpg": None, f"Annotations/{name}.xml": voc_of("cat")})
    lay_out(lists | {"label_list.txt": "dog\ncat"})
    assert (split_sizes(), summary("set")[0]) == ({"train": 2, "val": 1}, ["dog", "cat"])


def two_splits(entries):
    for split in ("train", "val"):
        lay_out({f"images/{split}/1.jpg": None, f"labels/{split}/1.txt": ROW})
    return lay_out({"d.yaml": f"train: images/train\n{entries}\nnames: [cat]"})


@pytest.mark.parametrize("entry", ["../test/images", "/old/holdout/images"])
@pytest.mark.parametrize("options", [{}, {"images": "set"}])
def test_a_stale_entry_does_not_land_on_other_splits(entry, options):
    assert split_sizes(two_splits(f"val: images/val\ntest: {entry}"), **options) == {
        "train": 1,
        "val": 1,
    }
    with pytest.raises(DataError, match="found nothing at"):
        convert(two_splits(f"val: {entry}"), "out", **options)


def test_an_exact_path_from_the_folder_above_beats_a_shortened_one():
    lay_out({"repo/cfg/images/x.jpg": None, "pets/images/1.jpg": None, "pets/labels/1.txt": ROW})
    write("set/repo/cfg/d.yaml", "train: ../pets/images\nnames: [cat]")
    assert [name for _, name, _ in summary("set/repo/cfg/d.yaml")[1]] == ["1.jpg"]


@needs_links
def test_dots_lead_from_a_links_target():
    labelled(2, "real/images")
    labelled(1, "mine/images")
    write("real/cfg/d.yaml", "train: ../images\nnames: [cat]")
    os.symlink("../real/cfg", "mine/cfg")
    assert split_sizes("mine/cfg/d.yaml") == {"train": 2}


def test_a_splits_folder_is_dropped_only_where_the_user_or_the_place_says_so():
    lay_out(
        {
            "1.jpg": None,
            "l.txt": "/p/val/1.jpg 0 9 9 5 5",
            "val/l.txt": "/p/val/2.jpg 0 9 9 5 5",
            "val/2.jpg": None,
        }
    )
    assert "use --images" in failure("set/l.txt")
    assert split_sizes("set/l.txt", images="set") == split_sizes("set/val/l.txt") == {"all": 1}


def test_two_folders_do_not_become_one():
    lay_out({"1.jpg": None, "train.txt": "/a/1.jpg 0 9 9 5 5", "val.txt": "/b/1.jpg 0 8 8 5 5"})
    stopped("set", "taken for one folder")


@pytest.mark.parametrize(
    ("labels", "text"), [("lists/l.txt", "1.jpg 0 9 9 5 5"), ("xml/1.xml", voc_of("cat"))]
)
def test_advice_for_missing_images_works(labels, text):
    lay_out({"photos/day/1.jpg": None, labels: text})
    with pytest.raises(DataError) as caught:
        convert(f"set/{labels}", "out")
    assert caught.value.problems.choices == [{"images": os.path.abspath("set/photos/day")}]
    assert convert(f"set/{labels}", "out", **caught.value.problems.choices[0]).boxes == 1


def test_paths_in_gbk_that_pass_for_utf_8():
    lay_out({"猫.jpg": None, "l.txt": "猫.jpg 0 9 9 5 5".encode("gbk")})
    assert "use --encoding gbk" in failure("set/l.txt")


def test_a_list_may_name_the_systems_files_and_spell_an_image_in_another_case():
    labelled(1, "set/images")
    lay_out({"train.txt": "images/N0.JPG\nimages/Thumbs.db\nimages/.hidden"})
    result = convert("set", "out")
    assert (result.boxes, list(result.splits), "in-no-list" in kinds(result)) == (
        1,
        ["train"],
        False,
    )
