"""`show`'s lists: the samples that were selected, and one sample in full."""

from typing import Any

import numpy as np

from ..geometry import Ints
from ..problems.errors import UsageError
from ..problems.wording import plural
from ..review.pictures import SHEET_SAMPLES
from ..review.selection import Query, Review, Selection
from .summaries import Described, row, table

_PAGE_ROWS = 40


def page_of(items: Ints, page: int | None, size: int, noun: str) -> tuple[Ints, str]:
    """Return one page of the items, and a sentence that says which it is."""
    pages, number = max(-(-len(items) // size), 1), page or 1
    if number > pages:
        raise UsageError(f"--page is {number}: expected 1 to {pages}")
    onward = f"; --page {number + 1} is next" * (number < pages)
    sentence = f"Page {number} of {pages:,} for {plural(len(items), noun)}{onward}."
    return items[(number - 1) * size : number * size], sentence


def _place(file: str | None, line: int | str | None) -> str:
    return "" if file is None else file if line is None else f"{file}:{line}"


def describe_selection(
    review: Review, selection: Selection, query: Query, page: int | None
) -> Described:
    """The text lists one page. JSON lists every sample, unless a page is asked for."""
    on_page, sentence = page_of(selection.samples, page, SHEET_SAMPLES, "sample")
    counts = np.bincount(review.sample_of_box[selection.is_selected], minlength=len(review.stored))
    kinds = [kind for given in query.problems for kind in given.split(",")]

    def describe(numbers: Ints) -> list[dict[str, Any]]:
        notes: dict[int, list[dict[str, Any]]] = {}
        for number, note in review.notes(numbers, kinds):
            notes.setdefault(number, []).append(note)
        paths = review.stored.paths() if len(numbers) > 1000 else None
        return [
            {
                "index": number - review.span.start,
                "path": paths[number] if paths else review.stored.value("paths", number).decode(),
                "split": review.split_of(number),
                "boxes": int(counts[number]),
                **dict(zip(("file", "line"), review.place(number), strict=True)),
                "problems": notes.get(number, []),
            }
            for number in numbers.tolist()
        ]

    rows = []
    for sample in describe(on_page):
        places = [_place(note["file"], note["line"]) for note in sample["problems"]]
        where = places[0] if places else _place(sample["file"], sample["line"])
        text = sample["path"] + f"  ({where})" * bool(where)
        rows.append([str(sample["index"]), sample["split"], str(sample["boxes"]), text])
    total, boxes = len(selection.samples), int(selection.is_selected.sum())
    lines = [f"Found {plural(total, 'sample')}, with {plural(boxes, 'matching box')}"]
    lines += table([["index", "split", "boxes", "image"], *rows]) if rows else []
    lines += [f"{sentence} --json lists them all."] * (total > len(rows))
    listed = on_page if page else selection.samples
    return {"matches": total, "boxes": boxes, "samples": lambda: describe(listed)}, lines


def describe_sample(review: Review, index: int, page: int | None) -> Described:
    if not 0 <= index < len(review.span):
        raise UsageError(f"--index is {index}: expected 0 to {len(review.span) - 1}")
    stored, number, names = review.stored, review.span.start + index, review.manifest.classes
    sample, shard = stored.sample(number), stored.shards[stored.locate(number)[0]]
    boxes = [
        {"cxcywh": box, "class": id, "name": names[id], "line": review.place(number, at)[1]}
        for box, id, at in zip(
            sample.boxes.tolist(), sample.classes.tolist(), review.boxes_of(number), strict=True
        )
    ]
    slots, (file, line) = _slots(review, number), review.place(number)
    notes = [
        note for _, note in review.notes(np.array([number]), review.known_kinds(recorded_only=True))
    ]

    lines = [
        f"Sample {index}: {sample.path}",
        *[row("source", _place(file, line))] * bool(file),
        row("shard", shard.file),
        row("fit", "scale {:.6g}, {:.6g}; offset {:g}, {:g}".format(*sample.fit)),
        *(
            row("problem", f"{n['kind']}: {n['message']} ({_place(n['file'], n['line'])})")
            for n in notes[:10]
        ),
    ]
    longest = np.arange(max(len(boxes), len(slots)))
    shown, sentence = page_of(longest, page, _PAGE_ROWS, "row")
    part = slice(shown[0], shown[-1] + 1) if len(shown) else slice(0)
    rows = [
        [
            *(f"{value:.2f}" for value in box["cxcywh"]),
            str(box["line"] or ""),
            f"{box['class']} {box['name']}",
        ]
        for box in boxes[part]
    ]
    lines += ["", f"{plural(len(boxes), 'box')}, in canvas pixels"]
    lines += table([["cx", "cy", "w", "h", "line", "class"], *rows]) if rows else []
    if stored.encoder.grids:
        rows = [
            [
                f"{slot['label']}{slot['slot']}",
                *(f"{v: .6f}" for v in slot["values"]),
                str(slot["class"]),
            ]
            for slot in slots[part]
        ]
        lines += ["", f"{plural(len(slots), 'slot')} taken"]
        header = ["[row, column, anchor]", *stored.encoder.scheme.leading, "class"]
        lines += table([header, *rows]) if rows else []
    lines += [f"{sentence} --json lists them all."] * (len(longest) > len(shown))
    about = {"index": index, "path": sample.path, "split": shard.split, "shard": shard.file}
    about |= {"file": file, "line": line, "problems": notes, "fit": sample.fit._asdict()}
    return about | {"boxes": boxes, "slots": slots}, lines


def _slots(review: Review, number: int) -> list[dict[str, Any]]:
    encoder, labels = review.stored.encoder, review.stored.stored_labels(number)
    classes, leading = iter(encoder.decode(labels)[1].tolist()), len(encoder.scheme.leading)
    return [
        {"label": grid.name, "slot": slot, "values": values, "class": next(classes)}
        for grid, where, channels in encoder.taken_slots(labels)
        for slot, values in zip(where.tolist(), channels[:, :leading].tolist(), strict=True)
    ]
