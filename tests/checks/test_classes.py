"""Which name a box gets."""

import json

import pytest

from yolo_labelgen import DataError, UsageError, convert

from helpers import kinds, labelled, lay_out, named_set, stopped, summary, voc_of, write

ONE_AND_TWO = "1 .2 .5 .1 .3\n2 .7 .5 .1 .3\n"


def first_names(**options):
    names, images = summary("set", **options)
    return [names[int(box[0])] for box in images[0][2]]


def test_ids_that_may_start_at_one():
    write("set/classes.txt", "a1\nb2\nc3")
    assert convert(labelled(2, row=ONE_AND_TWO), "out").boxes == 4  # So few prove nothing.
    assert stopped(labelled(8, row=ONE_AND_TWO), "1-based") == [
        {"first_class": 1},
        {"first_class": 0},
    ]
    assert (first_names(first_class=1), first_names(first_class=0)) == (["a1", "b2"], ["b2", "c3"])
    write("set/classes.txt", "__background__\nb2\nc3")
    assert first_names() == ["b2", "c3"]


def test_an_id_just_past_the_list_is_not_skipped_away():
    stopped(labelled(1, row=ONE_AND_TWO), "--first-class 1", classes="cat,dog")
    with pytest.raises(DataError, match="class 0 is not a whole number from 1"):
        convert(labelled(1), "out", first_class=1)


def test_lists_that_disagree_stop_until_one_is_chosen():
    lay_out({"d.yaml": "train: .\nnames: [cat, dog]", "classes.txt": "dog\ncat"})
    choices = stopped(labelled(1), "'cat' here, but 'dog' in", "classes.txt")
    assert [first_names(**choice) for choice in choices] == [["cat"], ["dog"]]
    write("set/classes.txt", "cat")
    assert first_names() == ["cat"]


def test_a_blank_line_that_may_hold_a_place():
    write("set/classes.txt", "cat\n\ndog\nbird")
    stopped(labelled(1, row="0 .2 .5 .1 .3\n2 .7 .5 .1 .3"), "blank line before 'dog'")
    labelled(1, row="0 .5 .5 .1 .3\n" + ONE_AND_TWO)
    assert first_names() == ["cat", "dog", "bird"]


@pytest.mark.parametrize("other", ["Hard Hat", "hard_hat", "hardhat"])
def test_names_that_are_alike(other):
    choices = stopped(named_set("hard hat", other, "hard hat"), other)
    assert convert("set", "out", **choices[0]).classes == ["hard hat"]
    assert len(convert("set", "out", **choices[1]).classes) == 2


def test_names_that_only_look_different_are_one_and_letters_are_two():
    names = "hard hat", " hard\u00a0 hat", "café", "cafe\u0301", "a", "A"
    assert convert(named_set(*names), "out").classes == ["A", "a", "café", "hard hat"]


@pytest.mark.parametrize("typed", ["Truck", "trukc", "trucks"])
def test_a_mistyped_name_does_not_drop_its_class(typed):
    stopped(
        named_set("car", "truck"),
        "'truck' would be dropped",
        classes=["car", typed],
        drop_unlisted=True,
    )
    assert convert("set", "out", classes="car,bus", drop_unlisted=True).boxes == 1


def test_a_list_beside_a_line_file_is_not_replaced_by_one_in_another_case():
    lay_out({"a.jpg": None, "labels.txt": "a.jpg 0 50 50 20 30", "classes.txt": "dog\ncat"})
    with pytest.raises(DataError, match="'dog' is not in --classes"):
        convert("set", "out", classes="Cat,Dog")


def test_map_acts_before_classes_and_drops_are_totalled():
    named_set("car", "bus", "tree", "tree", "person")
    assert convert("set", "out", map="car,bus=vehicle").classes == ["vehicle", "person", "tree"]
    for rules in (
        ["car,bus=vehicle", "person=人"],
        {"car": "vehicle", "bus": "vehicle", "person": "人"},
    ):
        result = convert("set", "out", map=rules, classes="人,vehicle", drop_unlisted=True)
        assert (result.splits["all"].boxes_per_class, result.background) == ([1, 2], 2)
    assert [str(p.message) for p in result.problems if p.kind == "unlisted"] == [
        "dropped 2 boxes of class 'tree'"
    ]
    assert result.repairs == {"unlisted": 2}
    with pytest.raises(UsageError, match="did you mean 'person'"):
        convert("set", "out", map="persn=people")


def test_map_names_bare_ids_and_merges_repeats():
    labelled(1, row="0 .2 .5 .1 .3\n1 .2 .5 .1 .3\n2 .7 .5 .1 .3")
    assert first_names(map=["0,1=pet", "2=car"], classes="car,pet") == ["pet", "car"]


def test_roboflows_parent_category_gets_a_note_that_works():
    categories = [
        {"id": 0, "name": "cat", "supercategory": "none"},
        {"id": 1, "name": "cat", "supercategory": "cat"},
    ]
    annotations = [{"image_id": 1, "category_id": 1, "bbox": [9, 9, 9, 9]}]
    content = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": categories}
    lay_out({"a.jpg": None, "a.json": json.dumps(content | {"annotations": annotations})})
    assert "--classes cat" in str(next(convert("set", "out").problems.of_kind("parent-category")))
    result = convert("set", "out", classes="cat")
    assert (result.classes, result.boxes, "parent-category" in kinds(result)) == (["cat"], 1, False)


def test_short_chinese_names_that_are_valid_in_the_wrong_encoding():
    write("set/classes.txt", "猫", "gbk")
    stopped(labelled(1), "may be '猫' in GBK")
    assert first_names(encoding="gbk") == ["猫"]
    write("set/classes.txt", "汽车")
    stopped("set", "is '汽车' in UTF-8", encoding="gbk")
    write("set/classes.txt", "кошка\ncafé")
    assert first_names() == ["кошка"]


def test_an_xml_files_own_encoding_wins_unless_it_is_false():
    text = '<?xml version="1.0" encoding="UTF-8"?>' + voc_of("汽车")
    lay_out({"a.jpg": None, "a.xml": text, "b.jpg": None, "b.xml": text.encode("gbk")})
    assert convert("set", "out", encoding="gbk").classes == ["汽车"]
