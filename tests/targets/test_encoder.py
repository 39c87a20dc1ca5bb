import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo_labelgen import Encoder, UsageError

from helpers import ROOT

GOLDEN = json.loads((ROOT / "tests/data/targets.json").read_text())
SCHEMES = [name for name in GOLDEN[0] if name != "boxes"]
ANCHORS = [
    (10, 13),
    (16, 30),
    (33, 23),
    (30, 61),
    (62, 45),
    (59, 119),
    (116, 90),
    (156, 198),
    (373, 326),
]
TWO_IN_ONE_SLOT = [[200, 200, 120, 100], [205, 205, 118, 98]], [0, 1]


def near(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_equals_the_trainers_own_encoders(scheme):
    encoder = Encoder(3, targets=scheme)
    for scene in GOLDEN:
        rows = np.array(scene["boxes"])
        for label, slots in zip(
            encoder.encode(rows[:, 1:], rows[:, 0]), scene[scheme], strict=True
        ):
            assert label.dtype == np.float32
            by_slot = label.transpose(2, 3, 0, 1) if scheme == "paddledetection" else label
            expected = np.zeros_like(by_slot)
            for row, column, anchor, channels in slots:
                expected[row, column, anchor] = channels
            near(by_slot, expected)


def test_worked_all_anchors():
    boxes = [[304, 245, 140, 133], [97, 235, 124, 153], [199, 156, 354, 311]]
    labels = Encoder(2).encode(boxes, [0, 1, 1])
    assert [label.shape for label in labels] == [(13, 13, 3, 7), (26, 26, 3, 7), (52, 52, 3, 7)]
    assert sum((label[..., 0] > 0).sum() for label in labels) == 27
    near(labels[0][4, 6, 2], [0.905393, 0.21875, 0.875, -0.052282, -0.047104, 0, 1])


def test_worked_best_anchor_on_a_tall_canvas():
    encoder = Encoder(1, "480x640", "best-anchor", "116,90 156,198 373,326", "32")
    (label,) = encoder.encode([[133.96, 328.42, 186.06, 374.63]], [0])
    assert (encoder.grids[0].name, label.shape) == ("label_20x15", (20, 15, 3, 6))
    near(label[10, 4, 2, :5], [0.18625, 0.263125, -0.695509, 0.139041, 1])
    assert np.argwhere(label[..., 4] == -1).tolist() == [[9, 1, 2], [10, 1, 2]]


def test_worked_collision_best_anchor():
    labels = Encoder(2, targets="best-anchor", collisions="keep").encode(*TWO_IN_ONE_SLOT)
    near(labels[0][6, 6, 0, 4:], [1, 0, 1])
    near(labels[1][12, 12, 2], [0.5, 0.5, 0.709954, -0.173953, 1, 1, 0])


def test_worked_collision_all_anchors():
    encoder = Encoder(2, collisions="keep")
    labels = encoder.encode(*TWO_IN_ONE_SLOT)
    near(labels[0][6, 6, 0], [0.87, 0.25, 0.25, 0.033902, 0.105361, 1, 0])
    assert np.bincount(encoder.decode(labels)[1]).tolist() == [1, 8]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_by_default_the_later_box_takes_the_whole_slot(scheme):
    encoder = Encoder(2, targets=scheme)
    labels, alone = encoder.encode(*TWO_IN_ONE_SLOT), encoder.encode(TWO_IN_ONE_SLOT[0][1:], [1])
    for both, one in zip(labels, alone, strict=True):
        near(np.where(both == -1, one, both), one)


@pytest.mark.parametrize(("scheme", "first"), [("best-anchor", 0), ("all-anchors", 1), ("none", 0)])
def test_worked_prediction(scheme, first):
    encoder = Encoder(2, "480x640", scheme, "116,90 156,198 250,350", "32")
    output = np.full((20, 15, 3, 7), -9.0)
    output[10, 4, 2] = 0, 0, 0, 0, 0, -9, 0
    output[10, 4, 2, first : first + 4] = 0.2, 0.3, 0.1, -0.12
    boxes, scores, classes = encoder.decode_predictions([output], "all")
    best = scores.argmax()
    np.testing.assert_allclose(boxes[best], [145.59, 338.38, 276.29, 310.42], atol=0.01)
    assert (len(boxes), scores[best], classes[best]) == (900, 0.25, 1)
    assert np.array_equal(encoder.decode_predictions([np.stack([output] * 2)], "all")[0][1], boxes)


def test_wild_predictions_stay_finite():
    outputs = [
        np.full((side, side, 3, 6), value) for side, value in ((13, 1e4), (26, -1e4), (52, 0))
    ]
    assert all(np.isfinite(part).all() for part in Encoder(1).decode_predictions(outputs, "all"))


def test_a_tie_goes_to_the_smaller_anchor():
    (label,) = Encoder(1, 64, "keras-yolo3", "40,40 10,10", "32").encode([[5, 5, 20, 20]], [0])
    assert label[0, 0, :, 4].tolist() == [0, 1]


places = st.one_of(
    st.floats(0, 416),
    st.sampled_from([0, 8, 32, 31.999999, 415.99999999, 416]),
    st.floats(200, 215),
)
sides = st.one_of(st.floats(0.5, 416), st.floats(20, 24))
scenes = st.lists(st.tuples(places, places, sides, sides, st.integers(0, 2)), max_size=40)


def plain_assignment(boxes, every_anchor):
    """The rule as the docs word it: {(stride, row, column, anchor): box}."""

    def slots_by_fit(box):
        cx, cy, w, h = box
        slots = []
        for number, (aw, ah) in enumerate(ANCHORS):
            stride, shared = (8, 16, 32)[number // 3], min(w, aw) * min(h, ah)
            slot = stride, math.floor(cy / stride), math.floor(cx / stride), number % 3
            slots.append((-shared / (w * h + aw * ah - shared), number, slot))
        return [slot for *_, slot in sorted(slots)]

    holders = {}
    for number, box in enumerate(boxes):
        holders |= dict.fromkeys(slots_by_fit(box)[: 9 if every_anchor else 1], number)
    for number in [n for n in range(len(boxes)) if n not in holders.values()]:
        for slot in slots_by_fit(boxes[number]):
            if slot not in holders or list(holders.values()).count(holders[slot]) > 1:
                holders[slot] = number
                break
    return holders


def as_stored(scene):
    rows = np.array(scene, np.float32).reshape(-1, 5)
    rows[:, :2] = rows[:, :2].clip(0, np.nextafter(np.float32(416), np.float32(0)))
    return rows[:, :4].astype(float), rows[:, 4].astype(int)


@pytest.mark.parametrize("scheme", SCHEMES)
@given(scenes)
def test_decoding_gives_back_the_boxes_in_the_slots_of_the_rule(scheme, scene):
    encoder, (boxes, classes) = Encoder(3, targets=scheme, collisions="keep"), as_stored(scene)
    labels = encoder.encode([row[:4] for row in scene], classes)
    assert all(np.isfinite(label).all() for label in labels)
    slots = [(g.stride, *s) for g, where, _ in encoder.taken_slots(labels) for s in where.tolist()]
    holders = plain_assignment(boxes.tolist(), scheme == "all-anchors")
    assert set(slots) == set(holders)
    found, ids = encoder.decode(labels)
    np.testing.assert_allclose(found, boxes[[holders[slot] for slot in slots]], atol=1e-3)
    assert ids.tolist() == [classes[holders[slot]] for slot in slots]
    if len(scene) <= 9:
        assert set(holders.values()) == set(range(len(scene)))
    if scheme == "all-anchors":
        assert all(((label[..., 1:3] >= 0) & (label[..., 1:3] < 1)).all() for label in labels)


@given(scenes, st.sampled_from([0.0, 0.31, 0.7]))
def test_ignored_slots_equal_a_dense_search(scene, threshold):
    """With zero outputs, each prediction is its anchor in the centre of its cell."""
    encoder = Encoder(3, targets="best-anchor", ignore_iou=threshold + 1e-7)
    boxes, classes = as_stored(scene[:12])
    labels = encoder.encode(boxes, classes)
    masks = encoder.ignore_masks([np.zeros_like(label) for label in labels], boxes)
    for label, mask in zip(labels, masks, strict=True):
        assert np.array_equal(label[..., 4] == -1, mask)
        assert not np.delete(label[mask], 4, axis=1).any()


def test_ignore_masks_follow_live_predictions():
    encoder = Encoder(1, 64, "best-anchor", "10,10", "32")
    output = np.zeros((2, 2, 1, 6))
    output[0, 1, 0, :4] = -9, 0, math.log(3), math.log(3)  # moved onto the box, from the next cell
    output[0, 0, 0, :4] = 9, 0, math.log(3), math.log(3)  # as close, but the box's own slot
    (mask,) = encoder.ignore_masks([output], [[31, 16, 30, 30]])
    assert mask[..., 0].tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_batch_equals_its_images(scheme):
    encoder, rows = Encoder(3, targets=scheme), [np.array(s["boxes"]) for s in GOLDEN[:4]]
    owners, joined = np.repeat([0, 1, 3, 4], [len(r) for r in rows]), np.concatenate(rows)
    batch = encoder.encode_batch(joined[:, 1:], joined[:, 0], owners, 5)
    for index, one in enumerate([*rows[:2], np.empty((0, 5)), *rows[2:]]):
        for stacked, label in zip(batch, encoder.encode(one[:, 1:], one[:, 0]), strict=True):
            assert np.array_equal(stacked[index], label)


def test_tiny_yolo_and_pickling():
    encoder = pickle.loads(pickle.dumps(Encoder(1, anchors=ANCHORS[3:], strides=(32, 16))))
    assert [label.shape for label in encoder.encode([], [])] == [(13, 13, 3, 6), (26, 26, 3, 6)]


@pytest.mark.parametrize(
    ("boxes", "classes", "cause"),
    [
        ([[1, 1, 0, 5]], [0], "above zero"),
        ([[np.nan, 1, 5, 5]], [0], "finite"),
        ([[1, 1, 5, 5]], [2], "class 2"),
        ([[1, 1, 5, 5]], [-1], "class -1"),
        ([[1, 1, 5, 5]], [0.5], "class 0.5"),
        ([[1, 1, 5, 5]], [0, 1], "2 classes"),
        ([[0, 1, 1, 5, 5]], [0], "shape"),
    ],
)
def test_bad_boxes_are_refused(boxes, classes, cause):
    with pytest.raises(UsageError, match=cause):
        Encoder(2).encode(boxes, classes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 400}, "multiple of stride 32"),
        ({"size": 8224}, "8,192"),
        ({"strides": "32,16"}, "shared equally"),
        ({"anchors": ANCHORS[::-1]}, "small to large"),
        ({"num_classes": 20_001}, "20,000"),
        ({"num_classes": 7000}, "--targets none"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        Encoder(**{"num_classes": 2} | options)


def test_best_per_grid_equals_its_trainers_encoder():
    encoder = Encoder(3, targets="best-per-grid")
    for scene in json.loads((ROOT / "tests/data/best_per_grid.json").read_text()):
        rows = np.array(scene["boxes"])
        labels = encoder.encode(rows[:, 1:], rows[:, 0])
        for label, slots in zip(labels, scene["best-per-grid"], strict=True):
            expected = np.zeros_like(label)
            for row, column, anchor, channels in slots:
                expected[anchor, row, column] = channels
            near(label, expected)
        assert {tuple(box) for box in encoder.decode(labels)[0].round(2)} == set(
            map(tuple, rows[:, 1:])
        )
