import multiprocessing
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from yolo_labelgen import Augment, Dataset, UsageError, convert

from helpers import line_set, write

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
STILL = {"mosaic": 0, "scale": 0, "shift": 0, "flip": 0, "colour": 0}


@pytest.fixture
def painted():
    """Black pictures of several shapes, each with a rectangle of each class in its colour."""
    rows = []
    for n, size in enumerate([(128, 96), (64, 128), (128, 128), (128, 64), (96, 128)]):
        image, row = Image.new("RGB", size), f"{n}.png"
        for id, colour in enumerate(COLOURS):
            corners = 4 + 19 * id, 6 + 4 * n, 18 + 19 * id, 30 + 8 * id + n
            image.paste(colour, corners)
            row += " {} {} {} {} {}".format(id, *corners)
        image.save(f"{n}.png")
        rows.append(row)
    convert(
        write("labels.txt", "\n".join(rows)), "out", boxes="xyxy", size=128, targets="best-anchor"
    )


def epoch(transform, **options):
    return list(Dataset("out", transform=transform).batches(2, boxes=True, **options))


def same(a, b):
    return all(
        np.array_equal(x[0], y[0]) and np.array_equal(x[2], y[2]) for x, y in zip(a, b, strict=True)
    )


@settings(max_examples=40)
@given(
    st.integers(0, 1000),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from([None, [96, 160], ["160x96"]]),
)
def test_boxes_lie_on_their_pixels_and_labels_are_their_encoding(painted, seed, mosaic, sizes):
    encoder = Dataset("out").encoder
    for images, labels, boxes in epoch(Augment(mosaic, colour=0), seed=seed, sizes=sizes):
        for number, image in enumerate(images):
            own = boxes[boxes[:, 0] == number]
            expected = encoder.resized(image.shape[1::-1]).encode(own[:, 2:], own[:, 1])
            assert all(np.array_equal(a[number], b) for a, b in zip(labels, expected, strict=True))
            assert (own[:, 4:] >= 2).all()
            for _, id, *box in own:
                is_lit = (image[..., int(id)] > 127) & (image.min(axis=2) < 64)
                (x1, y1), (x2, y2) = (
                    np.rint(np.add(box[:2], np.multiply(box[2:], s))).astype(int)
                    for s in (-0.5, 0.5)
                )
                assert is_lit[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].all()
                if not mosaic:  # With no neighbour of the same colour, nothing is lit outside.
                    is_lit[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = False
                    assert not is_lit.any()


def test_zeros_change_nothing_and_each_step_changes_something(painted):
    plain = epoch(None)
    assert same(epoch(Augment(**STILL)), plain)
    for step in STILL:
        assert not same(epoch(Augment(**STILL | {step: 0.9})), plain), step
    assert np.array_equal(epoch(Augment(**STILL | {"flip": 1}))[0][0], plain[0][0][:, :, ::-1])
    with pytest.raises(UsageError, match="scale"):
        Augment(scale=1)


def test_a_mosaic_joins_contents_with_no_padding_between():
    Image.new("RGB", (128, 32), "white").save("a.png")
    convert(write("labels.txt", "a.png"), "out", size=128)
    for seed in range(20):
        ((images, _, _),) = epoch(Augment(colour=0), seed=seed)
        is_white = images[0, ..., 0] == 255
        rows, columns = np.nonzero(is_white)
        assert (
            not len(rows)
            or is_white[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].all()
        )


def test_a_box_with_too_little_left_is_dropped(painted):
    def boxes(least):
        augment = Augment(**STILL | {"shift": 0.3}, min_visible=least)
        return np.concatenate([b for seed in range(20) for *_, b in epoch(augment, seed=seed)])

    assert boxes(1)[:, 4].min() > 13.9 > boxes(0.5)[:, 4].min() > 6.9 > boxes(0)[:, 4].min()


def test_seeded_by_epoch_and_rank_but_not_by_the_number_of_workers(painted):
    first = epoch(Augment(), workers=0, shuffle=False, sizes=[64, 96, 128])
    assert same(first, epoch(Augment(), workers=3, shuffle=False, sizes=[64, 96, 128]))
    fixed = epoch(Augment(), shuffle=False)
    assert not same(fixed, epoch(Augment(), shuffle=False, seed=1))
    assert not same(fixed, epoch(Augment(seed=1), shuffle=False))
    shapes = [
        [b[0].shape[1] for b in epoch(None, sizes=range(32, 999, 32), rank=r, world_size=2)]
        for r in (0, 1)
    ]
    assert shapes[0] == shapes[1] != [shapes[0][0]] * 2
    dataset = Dataset("out", transform=Augment())
    assert np.array_equal(dataset[0][0], Dataset("out", transform=Augment())[0][0])
    assert not np.array_equal(dataset[0][0], dataset[0][0])


def test_ranks_that_hold_the_same_sample_augment_it_differently():
    convert(line_set(1), "out", size=64)
    assert not same(*(epoch(Augment(), rank=rank, world_size=2) for rank in (0, 1)))


def test_a_loaders_workers_differ_from_each_other_and_by_epoch(painted):
    torch = pytest.importorskip("torch")
    dataset = Dataset("out", transform=Augment())
    loader = torch.utils.data.DataLoader(
        dataset,
        sampler=[0, 0],
        num_workers=2,
        multiprocessing_context=multiprocessing.get_all_start_methods()[0],
    )
    assert len({images.numpy().tobytes() for _ in range(2) for images, _ in loader}) == 4


def test_a_function_may_follow(painted):
    def negative(image, boxes, classes):
        return 255 - image, boxes, classes

    assert np.array_equal(epoch([Augment(), negative])[0][0], 255 - epoch(Augment())[0][0])
    with pytest.raises(UsageError, match="transform takes"):
        Dataset("out", transform=[negative, Augment()])


def test_batches_have_a_length_surface_errors_and_leave_no_thread(painted):
    before, batches = threading.active_count(), Dataset("out").batches(1, workers=2)
    assert len(batches) == len(list(batches)) == len(list(batches)) == 5
    for _ in batches:
        assert threading.active_count() > before
        break
    assert threading.active_count() == before
    next(batches)
    assert len(list(batches)) == 4
    with pytest.raises(ZeroDivisionError):
        epoch(lambda *scene: 1 / 0, workers=2)
    assert threading.active_count() == before
