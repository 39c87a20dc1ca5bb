"""Whatever a file holds, the result is a dataset or a located problem, never a traceback."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import outcome, photo, write

NUMBERS = [
    "0",
    "1",
    "2",
    "50",
    ".5",
    "-1",
    "1e308",
    "-1e308",
    "1e-320",
    "nan",
    "inf",
    "0,5",
    "99999999999999999999",
]
WORDS = [
    "a.jpg",
    "cat",
    "#",
    '"',
    "'",
    "\\",
    "/",
    ".",
    "..",
    ",",
    ":",
    "\0",
    "\ufeff",
    "猫",
    "²",
    "1,2,3,4,0",
]
numbers = st.sampled_from(NUMBERS)
tokens = st.one_of(numbers, st.sampled_from(WORDS), st.text(max_size=4))
values = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), tokens),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(tokens, inner, max_size=2),
    max_leaves=5,
)


def rows(start, separator=" "):
    group = st.lists(numbers, min_size=5, max_size=5) | st.lists(tokens, max_size=8)
    row = st.tuples(start, st.lists(group.map(separator.join), max_size=2).map(" ".join))
    return st.lists(row.map(" ".join), max_size=4).map("\n".join)


def record(**usual):
    """Mostly the usual fields, so that parsing gets deep."""
    mostly = {k: st.one_of(v, v, v, v.map(lambda x: x), values) for k, v in usual.items()}
    return st.fixed_dictionaries(mostly) | st.fixed_dictionaries({}, optional=mostly)


def xml(value):
    if isinstance(value, dict):
        return "".join(f"<{k}>{xml(v)}</{k}>" for k, v in value.items())
    return str(value)


small = st.integers(0, 2)
few = {"min_size": 1, "max_size": 2}
coco = record(
    images=st.lists(
        record(id=small, file_name=st.just("a.jpg"), width=st.just(200), height=st.just(100)), **few
    ),
    categories=st.lists(record(id=small, name=tokens), **few),
    annotations=st.lists(
        record(image_id=small, category_id=small, bbox=st.tuples(*[numbers] * 4)), **few
    ),
)
voc = record(
    filename=tokens,
    size=record(width=numbers, height=numbers),
    object=record(
        name=tokens, bndbox=record(xmin=numbers, ymin=numbers, xmax=numbers, ymax=numbers)
    ),
)
config = record(
    train=st.just("."), val=st.just("gone"), nc=small, names=st.lists(tokens, max_size=3)
)
labelme = record(
    imageData=tokens,
    shapes=st.lists(
        record(label=tokens, group_id=small, points=st.lists(st.tuples(numbers, numbers), max_size=3),
               shape_type=st.sampled_from(["rectangle", "circle", "line", "polygon", "cloud"])), **few
    ),
)  # fmt: skip
cvat = st.tuples(
    st.sampled_from(["box", "polygon", "ellipse", "mask", "points"]), *[numbers] * 5
).map(
    lambda values: (
        '<{0} label="a" xtl="{1}" ytl="{2}" xbr="{3}" ybr="{4}" rotation="{5}" cx="{1}" cy="{2}"'
        ' rx="{3}" ry="{4}" points="{1},{2};{3},{4};{5},{1}"/>'.format(*values)
    )
)
CASES = {
    "lines": ("set/labels.txt", rows(st.just("a.jpg") | tokens)),
    "keras": ("set/labels.txt", rows(st.just("a.jpg") | tokens, ",")),
    "yolo": ("set/a.txt", rows(st.just(""))),
    "yolo yaml": ("set/data.yaml", config.map(json.dumps)),
    "yolo data": (
        "set/obj.data",
        st.lists(
            st.tuples(st.sampled_from(["train", "names", "classes"]), tokens).map("=".join)
        ).map("\n".join),
    ),
    "coco": ("set/a.json", coco.map(json.dumps)),
    "csv": (
        "set/a.csv",
        rows(st.just("a.jpg,") | tokens, ",").map("image,label,xmin,ymin,xmax,ymax\n".__add__),
    ),
    "dota": ("set/a.txt", st.lists(numbers | tokens, min_size=8, max_size=11).map(" ".join)),
    "labelme": ("set/a.json", labelme.map(json.dumps)),
    "cvat": (
        "set/a.xml",
        cvat.map('<annotations><image name="a.jpg">{}</image></annotations>'.format),
    ),
    "colabeler": (
        "set/a.xml",
        voc.map(
            lambda fields: xml({"doc": {"outputs": {"object": {"item": fields.get("object")}}}})
        ),
    ),
    "voc": ("set/a.xml", voc.map(lambda fields: xml({"annotation": fields}))),
}


@pytest.mark.parametrize("case", CASES)
@given(data=st.data(), on_error=st.sampled_from(["fail", "skip"]))
def test_any_input(case, data, on_error):
    file, contents = CASES[case]
    photo("set/a.jpg")
    if " " in case:
        write("set/a.txt", "0 .5 .5 .5 .5")
    write(file, data.draw(st.one_of(contents, contents, contents, st.binary(max_size=40))))
    source = "set" if case in ("yolo", "dota") else file
    problems, succeeded = outcome(
        source, format=case.split()[0], size=32, on_error=on_error, replace=True
    )
    located = [problem for problem in problems if problem.file]
    assert succeeded or located or problems[0].kind == "similar-names"
    assert all(str(problem).startswith(problem.file) for problem in located)
