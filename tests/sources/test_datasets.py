"""Whole datasets in their usual layouts."""

import json
import os
import shutil

import numpy as np
import pytest

from yolo_labelgen import convert

from helpers import failure, lay_out, manifest, outcome, photos, stored, summary, write

NAMES = ["cat", "dog"]
CAT, DOG = [0, 50, 50, 20, 30], [1, 100, 40, 50, 10]
CAT_ROW, DOG_ROW = "0 .25 .5 .1 .3\n", "1 .5 .4 .25 .1\n"
SPLIT = NAMES, [("train", "1.jpg", [CAT]), ("val", "1.jpg", [DOG])]
FLAT = NAMES, [("all", "1.jpg", [CAT]), ("all", "2.jpg", [DOG])]
YAML = "names:\n  0: cat\n  1: dog\n"


def voc(*boxes, filename="stale.jpg", size=(200, 100), extra=""):
    objects = "".join(
        f"<object><name>{NAMES[c]}</name>{extra}<bndbox><xmin>{x - w / 2}</xmin><ymin>{y - h / 2}"
        f"</ymin><xmax>{x + w / 2}</xmax><ymax>{y + h / 2}</ymax></bndbox></object>\n"
        for c, x, y, w, h in boxes
    )
    return (
        f"<annotation><filename>{filename}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>"
    )


def coco(*scenes, size=(200, 100), **extra):
    images = [
        {"id": n, "file_name": f"{n + 1}.jpg", "width": size[0], "height": size[1]}
        for n in range(len(scenes))
    ]
    annotations = [
        {"id": 1, "image_id": n, "category_id": (0, 7)[c], "bbox": [x - w / 2, y - h / 2, w, h]}
        | extra
        for n, boxes in reversed(list(enumerate(scenes)))
        for c, x, y, w, h in boxes
    ]
    categories = [{"id": 7, "name": "dog"}, {"id": 0, "name": "cat"}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


ULTRALYTICS = {
    "images/train/1.jpg": None, "labels/train/1.txt": CAT_ROW, "labels/train.cache": "x",
    "images/val/1.jpg": None, "labels/val/1.txt": DOG_ROW,
}  # fmt: skip
LAYOUTS = {
    "ultralytics": ULTRALYTICS | {"d.yaml": f"path: ../datasets/x\ntrain: images/train\nval: [images/val]\ntest:\n{YAML}"},
    "no configuration": ULTRALYTICS | {"classes.txt": "cat\ndog"},
    "lists": ULTRALYTICS | {"train.txt": "./images/train/1.jpg", "val.txt": "images/val/1.jpg", "a.names": "cat\ndog"},
    "roboflow yolo": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\nnames: [cat, dog]",
        "train/images/1.jpg": None, "train/labels/1.txt": CAT_ROW, "README.roboflow.txt": "hello",
        "valid/images/1.jpg": None, "valid/labels/1.txt": DOG_ROW,
    },
    "darknet": {
        "obj.data": "classes = 2\ntrain = data/train.txt\nvalid = data/valid.txt\nnames = data/obj.names",
        "obj.names": "cat\ndog", "train.txt": "data/obj_train_data/1.jpg", "valid.txt": "data/obj_valid_data/1.jpg",
        "obj_train_data/1.jpg": None, "obj_train_data/1.txt": CAT_ROW,
        "obj_valid_data/1.jpg": None, "obj_valid_data/1.txt": DOG_ROW,
    },
    "class lists that differ": {
        "train/1.jpg": None, "train/1.txt": CAT_ROW, "train/classes.txt": "cat\ndog",
        "val/1.jpg": None, "val/1.txt": "0" + DOG_ROW[1:], "val/classes.txt": "dog",
    },
    "roboflow keras": {
        "train/1.jpg": None, "train/_annotations.txt": "1.jpg 40,35,60,65,0", "train/_classes.txt": "cat\ndog",
        "valid/1.jpg": None, "valid/_annotations.txt": "1.jpg 75,35,125,45,1", "valid/_classes.txt": "cat\ndog",
    },
    "line files": {
        "a/1.jpg": None, "train.txt": "a/1.jpg 0 50 50 20 30", "classes.txt": "cat\ndog",
        "b/1.jpg": None, "val.txt": "b/1.jpg 1 100 40 50 10", "trainval.txt": "a/1.jpg 0 9 9 9 9",
    },
    "coco": {
        "train2017/1.jpg": None, "annotations/instances_train2017.json": coco([CAT]),
        "val2017/1.jpg": None, "annotations/instances_val2017.json": coco([DOG]),
        "annotations/captions_val2017.json": '{"images": []}',
    },
    "roboflow coco": {
        "train/1.jpg": None, "train/_annotations.coco.json": coco([CAT]),
        "valid/1.jpg": None, "valid/_annotations.coco.json": coco([DOG]),
    },
    "coco, with one file renamed": {
        "train/1.jpg": None, "annotations/instances_train.json": coco([CAT]),
        "val/1.jpg": None, "annotations/val.json": coco([DOG]),
    },
    "darknet, from cfg": {
        "cfg/obj.data": "classes = 2\ntrain = data/a.txt\nvalid = data/b.txt\nnames = data/obj.names",
        "data/obj.names": "cat\ndog", "data/a.txt": "data/x/1.jpg", "data/b.txt": "data/y/1.jpg",
        "data/x/1.jpg": None, "data/x/1.txt": CAT_ROW, "data/y/1.jpg": None, "data/y/1.txt": DOG_ROW,
    },
    "yolov5": {f"datasets/x/{name}": content for name, content in ULTRALYTICS.items()} | {
        "yolov5/data/x.yaml": f"path: ../datasets/x\ntrain: images/train\nval: images/val\n{YAML}",
    },
    "beside saved predictions": ULTRALYTICS | {
        "d.yaml": f"train: images/train\nval: images/val\n{YAML}",
        "runs/detect/predict/2.jpg": None, "runs/detect/predict/labels/2.txt": CAT_ROW,
    },
    "label studio": ULTRALYTICS | {"classes.txt": "cat\ndog", "notes.json": '{"categories": [], "info": {}}'},
    "chinese folders": {
        "训练集/图片/1.jpg": None, "训练集/标签/1.xml": voc(CAT), "验证集/图片/1.jpg": None, "验证集/标签/1.xml": voc(DOG),
    },
    "voc in subfolders": {
        "JPEGImages/a/1.jpg": None, "Annotations/a/1.xml": voc(CAT), "ImageSets/Main/train.txt": "a/1",
        "JPEGImages/b/1.jpg": None, "Annotations/b/1.xml": voc(DOG), "ImageSets/Main/val.txt": "b/1",
    },
    "roboflow voc": {"train/1.jpg": None, "train/1.xml": voc(CAT), "valid/1.jpg": None, "valid/1.xml": voc(DOG)},
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_with_splits(layout):
    lay_out(LAYOUTS[layout] | {".DS_Store": "x", "train/._1.jpg": "x", "train/._1.txt": "\0"})
    assert summary("set") == SPLIT
    assert manifest()["repairs"] == {}
    assert len(set(stored("image_keys").tolist())) == 2


@pytest.mark.parametrize(
    ("files", "source", "images"),
    [
        ({"1.txt": CAT_ROW, "2.txt": DOG_ROW, "classes.txt": "cat\ndog"}, "set", None),
        ({"y/1.txt": CAT_ROW, "y/2.txt": DOG_ROW, "y/classes.txt": "cat\ndog"}, "set", None),
        ({"y/1.txt": CAT_ROW, "y/2.txt": DOG_ROW, "y/classes.txt": "cat\ndog", "1.txt": DOG_ROW}, "set/y", "set"),
        ({"1.txt": CAT_ROW, "2.txt": DOG_ROW, "a.names": "cat\ndog", "list.txt": "1.jpg\n2.jpg"}, "set/list.txt", None),
        ({"1.txt": "0 .2 .35 .3 .35 .25 .65", "2.txt": "dog 0,5 0,4 0,25 0,1", "classes.txt": "cat\ndog"}, "set", None),
        ({"1.xml": voc(CAT, size=(0, 0)), "2.xml": voc(DOG, filename="1.jpg")}, "set", None),
        ({"x/a.xml": voc(CAT, filename="C:\\1.jpg"), "x/b.xml": voc(DOG, filename="2.jpg")}, "set/x", "set"),
        ({"a.json": coco([CAT], [DOG]).replace('"image_id": 1', '"image_id": "1"').replace('"id": 7', '"id": "7"')}, "set", None),
        ({"a.json": coco([CAT], [DOG], area=float("nan"))}, "set", None),
        ({"a.json": coco([CAT], [DOG], note="to Infinity, and NaN]")}, "set", None),
        ({"a.json": coco([CAT], [DOG]).encode("utf-16")}, "set/a.json", None),
    ],
)  # fmt: skip
def test_layouts_without_splits(files, source, images):
    lay_out({"1.jpg": None, "2.jpg": None} | files)
    assert summary(source, images=images) == FLAT
    assert manifest()["repairs"] == {}


def test_five_formats_give_equal_shards():
    results = []
    for name, files in {
        "lines": {"a.txt": "1.jpg 0 50 50 20 30 1 100 40 50 10\n2.jpg", "classes.txt": "cat\ndog"},
        "keras": {"a.txt": "1.jpg 40,35,60,65,0 75,35,125,45,1\n2.jpg", "_classes.txt": "cat\ndog"},
        "yolo": {"1.txt": CAT_ROW + DOG_ROW, "2.txt": "", "classes.txt": "cat\ndog"},
        "coco": {"a.json": coco([CAT, DOG], [])},
        "voc": {"1.xml": voc(CAT, DOG), "2.xml": voc()},
    }.items():
        shutil.rmtree("set", ignore_errors=True)
        lay_out({"1.jpg": None, "2.jpg": None} | files)
        assert convert("set", name).format == name
        results.append(manifest(name))
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("source", ["set", "set/VOC2007/Annotations"])
def test_vocdevkit(source):
    part = "<part><name>ear</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
    lay_out({f"VOC2007/{name}": content for name, content in {
        **{f"JPEGImages/{n}.jpg": None for n in "abc"}, "SegmentationClass/a.png": None,
        "Annotations/a.xml": voc(DOG, extra=part), "Annotations/c.xml": voc(DOG),
        "Annotations/b.xml": voc(CAT, extra="<difficult>1</difficult>"),
        "ImageSets/Main/train.txt": "a\r\n", "ImageSets/Main/val.txt": "b",
        "ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/cat_train.txt": "a -1",
    }.items()})  # fmt: skip
    expected = [("train", "a.jpg", [DOG]), ("val", "b.jpg", [CAT]), ("rest", "c.jpg", [DOG])]
    assert summary(source) == (NAMES, expected)
    assert convert(source, "out", drop_difficult=True, strict=True).repairs == {"difficult": 1}


def test_classes_are_reordered_by_name():
    lay_out(LAYOUTS["coco"])
    assert "class 'cat' is not in --classes" in failure("set", classes="bird,dog")
    assert summary("set", classes="dog,bird", drop_unlisted=True) == (
        ["dog", "bird"], [("train", "1.jpg", []), ("val", "1.jpg", [[0, *DOG[1:]]])],
    )  # fmt: skip


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (0.0, 1.0), ("0", "1"), (False, True)])
def test_crowds_are_dropped_and_counted(no, yes):
    lay_out({"1.jpg": None, "a.json": coco([CAT], iscrowd=no)})
    assert convert("set", "out").boxes == 1
    lay_out({"a.json": coco([CAT], iscrowd=yes)})
    assert "no box is left: dropped 1 shape marked as a crowd" in str(outcome("set")[0])
    assert convert("set", "out", accept="no-boxes").repairs == {"crowd": 1}
    assert convert("set", "out", keep_crowd=True).boxes == 1


@pytest.mark.parametrize(
    "files", [{"1.xml": voc(CAT, size=(400, 400))}, {"a.json": coco([CAT], size=(400, 400))}]
)
def test_a_declared_size_that_is_not_the_images(files):
    lay_out({"1.jpg": None} | files)
    assert all(word in failure("set") for word in ("400x400", "200x100", "--coords declared"))
    assert summary("set", coords="declared")[1][0][2] == [[0, 25, 12.5, 10, 7.5]]


def test_labels_and_images_without_a_partner():
    lay_out(
        {
            "images/1.jpg": None,
            "images/2.jpg": None,
            "labels/1.txt": CAT_ROW,
            "labels/8.txt": CAT_ROW,
        }
    )
    result = convert("set", "other")
    assert (result.images, result.repairs) == (2, {"no-label": 1, "no-image": 1})
    write("set/labels/9.txt", CAT_ROW)
    assert "9.txt: the label file has no image, like over a tenth" in failure("set")
    os.remove("set/labels/1.txt")
    assert "no .txt label file goes with any of 2 images" in failure("set", on_error="skip")


def test_a_label_is_never_borrowed_from_another_split():
    lay_out(
        {
            "images/train/2.jpg": None,
            "labels/train/2.txt": CAT_ROW,
            "labels/train/1.txt": DOG_ROW,
            "images/val/1.jpg": None,
        }
    )
    assert summary("set")[1] == [("train", "2.jpg", [CAT]), ("val", "1.jpg", [])]


@pytest.mark.parametrize(
    ("images", "labels"),
    [("{}/img", "{}/xml"), ("frames/{}", "boxes/{}"), ("Segmentation_{}", "Segmentation_{}")],
)
def test_batches_may_reuse_file_names(images, labels):
    for batch, box in (("a", CAT), ("b", DOG)):
        lay_out({f"{images.format(batch)}/1.jpg": None, f"{labels.format(batch)}/1.xml": voc(box)})
    assert summary("set", strict=True)[1] == [("all", "1.jpg", [CAT]), ("all", "1.jpg", [DOG])]


def lay_out_with_absolute_path():
    config = f"path: '{os.path.abspath('set')}'\ntrain: images/train\nval: images/val\n{YAML}"
    lay_out(ULTRALYTICS | {"d.yaml": config})


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_a_dataset_reached_through_a_link_is_stored_once():
    lay_out_with_absolute_path()
    os.symlink("set", "link")
    assert summary("link") == SPLIT


def test_a_copied_dataset_is_not_read_from_its_old_place():
    lay_out_with_absolute_path()
    shutil.copytree("set", "copy")
    write("set/labels/train/1.txt", DOG_ROW)
    assert "has a copy of them itself" in failure("copy/d.yaml", on_error="skip")
    assert summary("copy/d.yaml", images="copy") == SPLIT


def test_a_split_of_backgrounds_is_kept():
    lay_out({"1.jpg": None, "2.jpg": None, "train.txt": "1.jpg 0 9 9 5 5", "test.txt": "2.jpg"})
    assert list(convert("set", "out").splits) == ["train", "test"]


def test_a_skipped_split_is_recorded():
    lay_out(ULTRALYTICS | {"d.yaml": f"train: images/train\nval: gone\n{YAML}"})
    kinds = [problem.kind for problem in outcome("set", on_error="skip")[0]]
    assert (kinds, manifest()["repairs"]) == (
        ["missing-split", "missing-class", "in-no-list"],
        {"missing-split": 1},
    )


def test_an_image_in_two_splits_is_stored_in_both():
    lay_out(
        {
            "images/1.jpg": None,
            "labels/1.txt": CAT_ROW,
            "d.yaml": f"train: images\nval: images\n{YAML}",
        }
    )
    assert [problem.kind for problem in outcome("set/d.yaml")[0]] == ["in-two-splits"]
    assert list(manifest()["splits"]) == ["train", "val"]
    assert convert("set/d.yaml", "out", split="all=1", strict=True).images == 1


def test_yaml_names_stay_text_and_keypoints_are_no_polygon():
    config = "train: .\nkpt_shape: [1, 2]\nnames: [no, 007, 'null']"
    lay_out({"1.jpg": None, "1.txt": "0 .25 .5 .1 .3 .9 .9", "d.yaml": config})
    assert summary("set") == (["no", "007", "null"], [("train", "1.jpg", [CAT])])


def test_xml_may_declare_its_encoding():
    text = voc(CAT).replace("cat", "汽车")
    lay_out({"1.jpg": None, "1.xml": text.encode("gbk")})
    assert "--encoding gbk" in failure("set", on_error="skip")
    assert summary("set", encoding="gbk")[0] == ["汽车"]
    write("set/1.xml", '<?xml version="1.0" encoding="GB2312"?>' + text, "gbk")
    assert summary("set")[0] == ["汽车"]


def bomb(first, step):
    return first + "".join(step.format(n + 1, *[n] * 9) for n in range(12))


XML_BOMB = bomb('<!DOCTYPE a [<!ENTITY e0 "x">', '<!ENTITY e{} "' + "&e{};" * 9 + '">') + "]>"
YAML_BOMB = bomb("e0: &e0 [x]\n", "e{0}: &e{0} [" + "*e{1}, " * 9 + "]\n")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"1.txt": CAT_ROW + "0 .9 .5 .5 .1 .1"}, "1.txt:2: six columns"),
        ({"1.txt": "0 50 50 20 30"}, "1.txt:1: 1 of 1 box checked do not fit in fractions"),
        ({"1.txt": CAT_ROW, "1.png": None}, "shares its stem"),
        ({"1.txt": CAT_ROW, "1.xml": voc(CAT)}, "--format yolo or --format voc"),
        ({"1.txt": CAT_ROW, "d.yaml": f"train: .\nval: gone\n{YAML}"}, "found nothing at 'gone'"),
        ({"1.txt": CAT_ROW, "d.yaml": f"train: .\nnc: 3\n{YAML}"}, "3 as the number of classes, but 2"),
        ({"1.txt": CAT_ROW, "d.yaml": "train: .\nnc: 99999999999"}, "limit of 20,000"),
        ({"1.txt": CAT_ROW, "d.yaml": "train: .\nnames: [a\nb: c"}, "d.yaml:3: not valid YAML"),
        ({"1.txt": CAT_ROW, "d.yaml": YAML_BOMB + "train: .\nnames: *e12"}, "not a list of names"),
        ({"a/1.txt": CAT_ROW, "b/1.txt": DOG_ROW}, "labels for the same images are in a, b"),
        ({"1.xml": XML_BOMB + voc(CAT).replace("cat", "&e12;")}, "1.xml:"),
        ({"1.xml": voc(CAT)[:-20]}, "1.xml:3: not valid XML"),
        ({"1.xml": voc(CAT).replace("xmax", "right")}, "1.xml:3: the <bndbox> of 'cat' lacks <xmax>"),
        ({"a.json": coco([CAT])[:-9]}, "a.json:1: "),
        ({"a.json": coco([CAT], bbox=[1, 2])}, "a.json:annotations[0]: not an annotation"),
        ({"a.json": coco([CAT], category_id=3)}, "category_id '3'"),
        ({"a.json": coco([CAT], image_id=3)}, "no image has the id 3"),
        ({"a.json": coco([CAT]), "b.json": coco([DOG])}, "several annotation files: a.json, b.json"),
        ({"a.json": coco([CAT], bbox=[1, 2, 3, float("inf")])}, "annotations[0]: box 1 2 3 nan"),
        ({"1.xml": voc(CAT, extra="<bndbox/>")}, "'cat' has several <bndbox>"),
        ({"images/2.jpg": None, "images/2.txt": CAT_ROW, "labels/2.txt": ""}, "label files that differ"),
        ({"train.txt": "/p/train/1.jpg 0 9 9 5 5", "val.txt": "/p/val/1.jpg 0 8 8 5 5"}, "'/p/val/1.jpg' is missing"),
        ({"images/2.jpg": None, "a.txt": "2.jpg 0 9 9 5 5"}, "use --images"),
    ],
    ids=range(23),
)  # fmt: skip
def test_faults_are_named(files, cause):
    lay_out({"1.jpg": None} | files)
    assert cause in failure("set")


def test_coco_images_are_not_guessed():
    lay_out({"a/1.jpg": None, "b/1.jpg": None, "x.json": coco([CAT])})
    assert "--images" in failure("set/x.json", on_error="skip")
    assert convert("set/x.json", "out", images="set/b").images == 1


def splits_of(count, **options):
    write("labels.txt", "".join(f"v{n // 5}_{n}.jpg\n" for n in range(count)))
    return {name: split for split, name, _ in summary("labels.txt", size=32, **options)[1]}


def test_split_is_seeded_stable_and_keeps_groups_together():
    photos(*(f"v{n // 5}_{n}.jpg" for n in range(200)), size=(8, 8))
    shares = "train=0.7,val=0.3"
    before, after = splits_of(100, split=shares), splits_of(200, split={"train": 0.7, "val": 0.3})
    assert before.items() < after.items()
    assert 120 < list(after.values()).count("train") < 160
    assert splits_of(200, split=shares, seed=1) != after
    grouped = splits_of(200, split=shares, group_by=r"v\d+")
    per_video = np.reshape([grouped[f"v{n // 5}_{n}.jpg"] for n in range(200)], (-1, 5))
    assert (per_video == per_video[:, :1]).all()
    assert set(per_video[:, 0]) == {"train", "val"}
