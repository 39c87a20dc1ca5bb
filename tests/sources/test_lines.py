import pytest

from yolo_labelgen import UsageError, convert

from helpers import failure, manifest, outcome, photo, photos, stored, summary, write

CLEAN = "a.jpg 0 50 50 20 30 1 100 40 12.5 10\nb.jpg\n"
BOXES = [[0, 50, 50, 20, 30], [1, 100, 40, 12.5, 10]]
EXPECTED = ["0", "1"], [("all", "a.jpg", BOXES), ("all", "b.jpg", [])]


@pytest.fixture(autouse=True)
def _images(_in_empty_folder):
    photos("a.jpg", "b.jpg")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t").replace("\n", "\t\t\n"),
        CLEAN.replace(" ", "  \u00a0\u3000"),
        "\n# a comment\n#\n  " + CLEAN.replace("\n", "\n\n").rstrip(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\nb", "\n\ufeffb"),
        CLEAN.replace(" 1 100", " 1.0 1e2"),
        CLEAN.replace("12.5", "12,5"),
        CLEAN.replace("a.jpg", '"a.jpg"').replace("b.jpg", "'b.jpg'"),
        CLEAN.replace("a.jpg", ".\\a.jpg"),
    ],
)
def test_same_result_as_a_clean_file(content):
    assert summary(write("labels.txt", content)) == EXPECTED
    assert manifest()["repairs"] == {}


@pytest.mark.parametrize(
    "name",
    [
        "cat (294).JPG",
        "img 1 2.jpg",
        "x.jpg copy.jpg",
        "图片/猫 1.jpg",
        "#1.jpg",
        "it's, 1.png",
        "plain",
    ],
)
def test_awkward_paths(name):
    photo(name, format="JPEG")
    convert(write("labels.txt", f"{name} 0 50 50 20 30\n"), "out")
    assert (stored("paths").tolist(), len(stored("boxes"))) == ([name], 1)


def test_class_names_in_place_of_ids():
    write("labels.txt", "a.jpg 猫 50 50 20 30 traffic light 100 40 12.5 10 dog 9 9 9 9")
    assert "labels.txt:1: class 'dog'" in failure("labels.txt", classes="猫,traffic light")
    found = summary("labels.txt", classes="猫，traffic light", drop_unlisted=True)
    assert found == (["猫", "traffic light"], [("all", "a.jpg", BOXES)])
    assert manifest()["repairs"] == {"unlisted": 1}


@pytest.mark.parametrize("names", ["猫\r\n\r\n狗\r\n".encode("utf-16"), "猫, 狗", '"猫",\n"狗",\n'])
def test_class_files(names):
    assert summary(write("labels.txt", CLEAN), classes=write("names.txt", names))[0] == ["猫", "狗"]


def test_a_class_file_beside_serves_unless_other_classes_are_given():
    write("classes.txt", "cat\ndog\nbird\n")
    assert summary(write("labels.txt", CLEAN))[0] == ["cat", "dog", "bird"]
    assert summary("labels.txt", classes=["x", "y"]) == (["x", "y"], EXPECTED[1])
    assert summary("labels.txt", num_classes=4)[0] == ["cat", "dog", "bird", "3"]
    with pytest.raises(UsageError, match="a file that exists"):
        convert("labels.txt", "out", classes="clases.txt")


def test_classes_reorder_those_of_the_file_beside():
    write("classes.txt", "cat\ndog\n")
    convert(write("labels.txt", "a.jpg 0 50 50 20 30"), "out", classes="dog,cat")
    assert stored("classes").tolist() == [1]
    assert (
        convert("labels.txt", "out", classes="dog", drop_unlisted=True, accept="no-boxes").boxes
        == 0
    )


def test_unusual_class_names():
    source = write("labels.txt", "a.jpg 0 50 50 20 30")
    for given, names in [
        (write("characters.txt", "A\n#\nB\n,\nC"), list("A#B,C")),
        (write("commented.txt", "#\n# pets\ncat"), ["cat"]),
        ("tv/monitor,dog", ["tv/monitor", "dog"]),
        ({1: "dog", 0: "cat"}, ["cat", "dog"]),
    ]:
        assert convert(source, "out", classes=given).classes == names
    for unordered in ({"cat", "dog"}, {"cat": 0}, "11"):
        with pytest.raises(UsageError):
            convert(source, "out", classes=unordered)


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ("40 35 20 30", {"boxes": "ltwh"}),
        ("40 35 60 65", {"boxes": "xyxy"}),
        (".25 .5 .1 .3", {"coords": "relative"}),
        ("104 208 41.6 62.4", {"coords": "canvas", "resize": "letterbox"}),
        ("104 208 41.6 124.8", {"coords": "canvas", "resize": "stretch"}),
    ],
)
def test_layouts_and_frames(row, options):
    assert summary(write("labels.txt", f"a.jpg 0 {row}"), **options)[1][0][2] == BOXES[:1]


def test_repairs_are_made_counted_and_located():
    rows = [
        "a.jpg 0 190 50 210 60",
        "b.jpg 0 5 5 5 9 0 60 65 40 35 0 -1 0 9 9",
        "a.jpg 0 190 50 210 60",
    ]
    write("labels.txt", "\n".join(rows))
    options = {"boxes": "xyxy", "accept": "clipped,zero-area"}
    assert summary("labels.txt", **options)[1] == [
        ("all", "a.jpg", [[0, 195, 55, 10, 10]]),
        ("all", "b.jpg", [[0, 50, 50, 20, 30], [0, 4.5, 4.5, 9, 9]]),
    ]
    found = [(p.kind, p.line) for p in outcome("labels.txt", **options)[0] if p.line]
    assert found == [
        ("clipped", 1), ("clipped", 3), ("zero-area", 2), ("repeated-box", 3),
        ("swapped-corners", 2), ("repeated-image", 3),
    ]  # fmt: skip
    assert sum(manifest()["repairs"].values()) == 6
    assert not outcome("labels.txt", **options, strict=True)[1]


BAD_ROWS = {
    "0 50 50 20": "not five",
    "0 50 50 20 x": "'x' is not a number",
    "0 50 50 20 1,234": "'1,234' is not a number",
    "0 nan 50 20 20": "not finite",
    "0 50 50 inf 20": "not finite",
    "0 50 50 -2 20": "negative size",
    "0 300 50 20 20": "wholly outside its 200x100 image",
    "-1 50 50 20 20": "class -1",
    "-0.5 50 50 20 20": "class -0.5",
    "1.5 50 50 20 20": "class 1.5",
    "7 50 50 20 20": "class 7 is outside 0 to 1",
}


def test_all_errors_are_found_in_one_run_and_can_be_skipped():
    photos(*(f"{n}.jpg" for n in range(len(BAD_ROWS))))
    rows = [f"{n}.jpg 1 9 9 9 9 {row}\n" for n, row in enumerate(BAD_ROWS)]
    options = {"num_classes": 2, "accept": "outside-image"}
    lines = failure(write("labels.txt", "".join(rows) + CLEAN), **options).splitlines()
    for number, cause in enumerate(BAD_ROWS.values(), 1):
        assert any(f"labels.txt:{number}: " in line and cause in line for line in lines), cause
    assert summary("labels.txt", **options, on_error="skip", drop_unlisted=True) == EXPECTED
    for skipped, cause in zip(manifest()["skipped"], BAD_ROWS.values(), strict=True):
        assert cause in skipped["reason"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "is empty"),
        ("# nothing\n", {"on_error": "skip"}, "is empty"),
        ("gone.jpg", {"on_error": "skip"}, "nothing is left"),
        ("a.jpg 1 9 9 9 9 2 50 50 9 9", {"classes": "cat,dog"}, "1-based"),
        ("a.jpg,0,50,50,20,30", {}, "',' follows the path"),
        ("a.jpg 20000 50 50 20 30", {}, "limit of 20,000 classes"),
        ("a.jpg" + " 0 50 50 20 30" * 100_001, {}, "limit of 100,000"),
    ],
    ids=range(7),
)
def test_refusals(content, options, cause):
    assert cause in failure(write("labels.txt", content), **options)


def test_one_leading_part_is_dropped_for_the_whole_source():
    photos("data/img/1.jpg", "data/img/2.jpg", "data/3.jpg")
    write("data/labels.txt", "".join(f"D:\\proj\\img\\{n}.jpg\n" for n in (1, 2, 3)))
    text = failure("data/labels.txt")
    assert "dropped 'D:/proj/'" in text
    assert "labels.txt:3: image 'D:\\proj\\img\\3.jpg' is missing" in text  # not data/3.jpg
    assert convert("data/labels.txt", "out", images="data/img", on_error="skip").images == 2


def test_images_option_outranks_absolute_paths(tmp_path):
    photo("new/a.jpg", (64, 32))
    convert(write("labels.txt", f"{tmp_path}/a.jpg"), "out", images="new")
    assert stored("source_sizes").tolist() == [[64, 32]]


def test_keras():
    write("_classes.txt", "cat\ndog")
    write("train.txt", 'b.jpg\n"a.jpg 40,35,60,65,0  93.75, 35, 106.25, 45, dog"\n')
    assert summary("train.txt") == (["cat", "dog"], EXPECTED[1][::-1])
    assert summary("train.txt", classes="dog,cat")[1][1][2] == [
        [1, *BOXES[0][1:]],
        [0, *BOXES[1][1:]],
    ]
    write("train.txt", "a.jpg 40,35,60,65,0 1,2,3,4")
    assert "train.txt:1: box 2 is '1,2,3,4', not five" in str(outcome("train.txt")[0][0])
