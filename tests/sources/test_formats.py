"""CSV, LabelMe, CVAT, DOTA, Colabeler and zip files, and the formats that are only named."""

import base64
import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from yolo_labelgen import DataError, convert

from helpers import failure, labelled, lay_out, manifest, photo, published, stopped, summary, write

CAT, DOG = [0, 50, 50, 20, 30], [1, 100, 40, 50, 10]
EXPECTED = ["cat", "dog"], [("all", "1.jpg", [CAT, DOG]), ("all", "2.jpg", [])]
TENSORFLOW = "filename,width,height,class,xmin,ymin,xmax,ymax\n1.jpg,200,100,cat,40,35,60,65\n1.jpg,200,100,dog,75,35,125,45\n2.jpg,200,100,,,,,\n"


@pytest.fixture(autouse=True)
def _images(_in_empty_folder):
    lay_out({"1.jpg": None, "2.jpg": None})


@pytest.mark.parametrize(
    "text",
    [
        TENSORFLOW,
        TENSORFLOW.replace("\n", "\r\n").encode("utf-8-sig"),
        TENSORFLOW.replace(",", "\t").encode("utf-16"),
        "sep=;\nMy boxes;;;\n\n" + TENSORFLOW.replace(",", ";").replace(";35;", ";35,0;") + ";;;;;;;\n",
        TENSORFLOW.replace(",", ", ").replace("filename", "File Name").replace("xmin", "X_Min"),
        "".join(f"{n},{row},,\n" for n, row in enumerate(TENSORFLOW.splitlines())),
        TENSORFLOW + TENSORFLOW.splitlines()[0],
        '"image","xmin","ymin","xmax","ymax","label"\n"1.jpg",40,35,60,65,"cat"\n"2.jpg"\n"1.jpg",75,35,125,45,"dog"',
        "1.jpg,40,35,60,65,cat\n2.jpg,,,,,\n1.jpg,75,35,125,45,dog\n",
        "image,label,x,y,width,height\n1.jpg,cat,40,35,20,30\n1.jpg,dog,75,35,50,10\n2.jpg",
        "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n1.jpg,cat,.2,.3,.35,.65,0\n1.jpg,dog,\"0,375\",.625,.35,.45,0\n2.jpg,cat,0,1,0,1,1",
    ],
    ids=range(11),
)  # fmt: skip
def test_csv(text):
    assert summary(lay_out({"boxes.csv": text})) == EXPECTED


def test_csv_with_bare_image_ids_and_class_ids():
    lay_out({"boxes.csv": "image_id,class_id,x1,y1,x2,y2\n1,0,40,35,60,65\n1,1,75,35,125,45"})
    assert summary("set", classes="cat,dog") == (["cat", "dog"], [("all", "1", [CAT, DOG])])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "has no columns for an image"),
        (TENSORFLOW.replace("40,35", "40,5,35"), "boxes.csv:2: the row has 9 values"),
        (TENSORFLOW.replace("cat", ""), "boxes.csv:2: the box has no class"),
        (TENSORFLOW.replace("cat", "#N/A"), "boxes.csv:2: the class is #N/A"),
        (TENSORFLOW.replace("200,100", "400,200"), "declared as 400x200"),
    ],
)
def test_csv_faults(text, cause):
    assert cause in failure(write("set/boxes.csv", text))


def test_a_csv_box_with_no_image_is_never_skipped():
    merged = "image,label,xmin,ymin,xmax,ymax\n1.jpg,cat,40,35,60,65\n,dog,75,35,125,45\n"
    assert "boxes.csv:3: the box has no image" in failure(
        write("set/boxes.csv", merged), on_error="skip"
    )


def shape(label, kind, *points, **more):
    return {"label": label, "shape_type": kind, "points": points} | more


SHAPES = [
    shape("cat", "rectangle", [60, 65], [40, 35]),
    shape("dog", "polygon", [75, 35], [80, 45], [90, 40], group_id=0),
    shape("dog", "rotation", [100, 35], [125, 36], [120, 40], [99, 39], group_id=0),
    shape("nose", "point", [50, 50], group_id=0),
    shape("__ignore__", "polygon", [0, 0], [9, 0], [9, 9]),
]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_labelme(encoding):
    lay_out({"1.json": json.dumps({"shapes": SHAPES}).encode(encoding), "2.json": '{"shapes": []}'})
    assert summary("set") == EXPECTED
    assert manifest()["repairs"] == {"ignored": 1, "not-a-box": 1}


def test_labelme_with_its_image_inside_or_elsewhere():
    data = base64.b64encode(Path("set/1.jpg").read_bytes()).decode()
    circle = [shape("cat", "circle", [50, 50], [53, 54])]
    write("json/a.json", json.dumps({"shapes": circle, "imagePath": "gone.jpg", "imageData": data}))
    write("json/b.json", json.dumps({"shapes": circle, "imagePath": "..\\set\\2.jpg"}))
    assert summary("json")[1] == [
        ("all", name, [[0, 50, 50, 10, 10]]) for name in ("a.json", "2.jpg")
    ]
    assert not convert("json", "out").changed


def test_cvat():
    photo("set/images/Validation/1.jpg")
    text = """<annotations><meta><task><labels><label><name>cat</name></label><label><name>dog</name></label></labels></task></meta>
    <image name="1.jpg" subset="Validation" width="200" height="100"><tag label="day"/><polyline label="dog" points="1,1;2,2"/>
    <box label="cat" xtl="35" ytl="40" xbr="65" ybr="60" rotation="90"/><polygon label="dog" points="75,35;125,35;99,45"/>
    <ellipse label="cat" cx="150" cy="50" rx="15" ry="10" rotation="90"/><mask label="dog" left="75" top="55" width="50" height="10"/></image></annotations>"""
    boxes = [CAT, DOG, [0, 150, 50, 20, 30], [1, 100, 60, 50, 10]]
    assert summary(lay_out({"annotations.xml": text})) == (
        ["cat", "dog"],
        [("val", "1.jpg", boxes)],
    )
    stopped(write("video.xml", "<annotations><track/></annotations>"), "CVAT for images")


def test_dota():
    rows = "imagesource:GoogleEarth\r\ngsd:0.2\r\n50 35 60 50 50 65 40 50 cat 0\r\n75 35 125 35 125 45 75 45 dog 1\r\n"
    assert summary(lay_out({"labelTxt/1.txt": rows, "labelTxt/2.txt": ""})) == EXPECTED
    assert convert("set", "out", drop_difficult=True).repairs == {"difficult": 1}


def test_colabeler():
    box = "<bndbox><xmin>40</xmin><ymin>35</ymin><xmax>60</xmax><ymax>65</ymax></bndbox>"
    polygon = (
        "<polygon><x1>75</x1><y1>35</y1><x2>125</x2><y2>35</y2><x3>99</x3><y3>45</y3></polygon>"
    )
    items = f"<item><name>cat</name>{box}</item><item><name>dog</name>{polygon}</item>"
    lay_out(
        {
            "outputs/1.xml": f"<doc><outputs><object>{items}</object></outputs></doc>",
            "outputs/2.xml": "<doc><outputs/><labeled>false</labeled></doc>",
        }
    )
    assert summary("set") == summary("set/outputs") == EXPECTED
    assert manifest()["repairs"] == {"no-label": 1}


def test_a_table_or_an_original_of_the_same_boxes_does_not_make_a_folder_ask():
    lay_out(
        {
            "1.txt": "0 .25 .5 .1 .3",
            "2.txt": "",
            "boxes.csv": TENSORFLOW,
            "1.json": json.dumps({"shapes": SHAPES}),
        }
    )
    assert [convert("set", "out", format=name).format for name in ("auto", "csv")] == [
        "yolo",
        "csv",
    ]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.json", '[{"image": "1.jpg", "annotations": [{"coordinates": {}}]}]', "CreateML"),
        ("a.json", '{"1.jpg9": {"regions": [{"shape_attributes": {}}]}}', "VIA"),
        ("a.json", '[{"annotations": [{"result": [{"type": "rectanglelabels"}]}]}]', "Label Studio"),
        ("1.txt", "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n", "KITTI"),
        ("a.txt", "filename\tclass\txmin\tymin\txmax\tymax\n1.jpg\tcat\t1\t2\t3\t4\n", "--format csv"),
        ("a.toml", 'output = "out"\n', "--config"),
        ("1.txt", "684,8,273,116,0,0,0,0\n", "VisDrone"),
        ("gt.txt", "0--Parade/1.jpg\n1\n449 330 122 149 0 0 0 0 0 0\n", "WIDER FACE"),
        ("train.tfrecord", "\0", "TFRecord"),
    ],
)  # fmt: skip
def test_other_formats_are_named(name, text, words):
    stopped(lay_out({name: text}), words)
    stopped(f"set/{name}", words)


def test_a_bucket_is_named():
    stopped("s3://bucket/set", "aws s3 sync")


@pytest.mark.parametrize("arguments", [{"root_dir": "pets"}, {"base_dir": "pets"}])
def test_a_zip_works_as_its_folder(arguments):
    labelled(3, "pets/train")
    convert("pets", "expected")
    shutil.make_archive("pets", "zip", **arguments)
    convert("pets.zip", "out")
    assert published() == published("expected")
    assert not convert("pets.zip", "out").shards_written
    assert not Path("out/.yolo-labelgen.scratch").exists()


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("a.zip", "w", method) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return "a.zip"


def test_a_zip_from_chinese_windows_and_its_problems_are_named_by_it():
    zip_of(
        {
            "XX/1.jpg": Path("set/1.jpg").read_bytes(),
            "XX/1.txt": "0 .5 .5 .2",
            "XX/2.txt": "0 .5 .5 .2 .2",
        },
        zipfile.ZIP_BZIP2,
    )
    write("a.zip", Path("a.zip").read_bytes().replace(b"XX/", "车/".encode("gbk")))
    stopped("a.zip", "--encoding gbk")
    assert os.path.join("a.zip", "车", "1.txt:1") in failure("a.zip", encoding="gbk", format="yolo")


@pytest.mark.parametrize("name", ["../x.txt", "/x.txt", "a\\..\\..\\x.txt", "C:/x.txt"])
def test_no_member_is_written_outside(name):
    stopped(zip_of({name: "x"}), "outside its own folder")
    assert not list(Path().rglob("x.txt"))


def test_a_zip_that_is_too_large_or_damaged():
    with zipfile.ZipFile("large.zip", "w") as large:
        large.writestr("a.txt", "")
        large.filelist[0].file_size = 10**9 + 1
    stopped("large.zip", "over the limit")
    data = Path(zip_of({"a.txt": "some labels"}, zipfile.ZIP_STORED)).read_bytes()
    stopped(write("a.zip", data.replace(b"some", b"same")), "is damaged")
    stopped(write("a.zip", data[:40]), "cannot be unpacked")


def test_coco_with_urls_or_with_no_annotations():
    content = {
        "images": [{"id": 1, "coco_url": "http://example.org/val2017/1.jpg"}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    stopped(write("set/a.json", json.dumps(content)), "has no `annotations`")
    assert convert("set", "out", unlabelled="background").images == 1
    with pytest.raises(DataError, match="nothing is left"):
        convert("set", "out", unlabelled="skip")
