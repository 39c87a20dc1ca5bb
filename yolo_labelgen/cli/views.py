"""`show`: decides what was asked for, and makes the listings and the files."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..manifest import NAME, find_folder, load_manifest
from ..own_files import check_output, write_own_file
from ..problems.errors import UsageError
from ..problems.wording import format_choice, option_flag, plural
from .summaries import Described, describe_dataset, summary_lines

if TYPE_CHECKING:
    from PIL.Image import Image

    from ..geometry import Ints
    from ..review.selection import Review, Selection

_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}


@dataclass(frozen=True)
class Request:
    """The options of `show` itself."""

    html: str | None = None
    save: str | None = None
    crops: bool = False
    plot: str | None = None
    class_names: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    smaller_than: float | None = None
    split_name: str | None = None
    page: int | None = None
    index: int | None = None

    @property
    def files(self) -> list[str]:
        return [file for file in (self.save, self.plot, self.html) if file]

    @property
    def selects(self) -> bool:
        return bool(self.class_names or self.globs or self.kinds) or self.smaller_than is not None

    def check(self) -> None:
        if self.save:
            check_output("--save", self.save, *_PICTURES)
        if self.plot:
            check_output("--plot", self.plot, ".png", ".jpg", ".jpeg", ".svg", ".pdf")
        if self.html:
            check_output("--html", self.html, ".html", ".htm")
        if self.crops and not (self.save or self.html):
            raise UsageError("--crops needs a file to draw in: add --save crops.png")
        if self.index is not None and self.selects:
            raise UsageError("--index names one sample: leave out the options that select others")


def is_source(paths: Sequence[str], request: Request, options: dict[str, Any]) -> bool:
    """Tell a source from a dataset, and refuse the options that belong to the other."""
    request.check()
    if not paths and "config" not in options:
        raise UsageError("give a dataset's folder, or a SOURCE with --save")
    folder = find_folder(paths[0]) if len(paths) == 1 else None
    if folder and ((folder / NAME).exists() or folder.suffix == ".h5" or not folder.exists()):
        if options:
            raise UsageError(
                f"{option_flag(min(options))} is for a source, and {folder} is a dataset"
            )
        return False
    if not request.save or request != Request(save=request.save):
        found = (
            f"{folder} holds no {NAME}" if folder and folder.is_dir() else "this is not a dataset"
        )
        raise UsageError(
            f"{found}: convert it first, or draw it as it is with only --save look.png"
        )
    return True


def show_source(paths: Sequence[str], request: Request, options: dict[str, Any]) -> Described:
    from ..pipeline.preview import preview
    from ..review.drawing import Panel
    from ..review.pictures import boxes_figure, lay_out, path_caption
    from ..settings.job import make_job
    from .terminal import near

    config = options.pop("config", None)
    readings, problems = preview(
        lambda choice: make_job(paths, options | dict(choice), None, config)
    )
    sections = [
        (
            near(format_choice(choice)),
            [boxes_figure(Panel(g.image), path_caption("", g.path), *g[2:]) for g in glimpses],
        )
        for choice, glimpses in readings
        if glimpses
    ]
    if not sections:
        raise UsageError("no image of this source can be drawn: run `check` to see why")
    _save_picture(lay_out(sections, 4), request.save or "")
    captions = [heading for heading, _ in sections if heading]
    lines = [
        f"Drew the source under {plural(len(captions), 'reading')}:",
        *(f"  {c}" for c in captions),
    ]
    lines = (
        [*lines, "Give convert the options of the row whose boxes are right."] if captions else []
    )
    return {"readings": captions, "saved": [request.save], "problems": problems}, [
        *lines,
        f"Saved {request.save}",
    ]


def show_dataset(path: str, request: Request) -> Described:
    is_plain = request == Request(split_name=request.split_name)
    if is_plain and not path.endswith(
        ".h5"
    ):  # The manifest alone is enough, so no shard is opened.
        return describe_dataset(load_manifest(find_folder(path)), request.split_name)
    from ..review.selection import Query, Review
    from .listings import describe_sample, describe_selection

    review = Review(path, request.split_name)
    query = Query(request.class_names, request.globs, request.kinds, request.smaller_than)
    needs_boxes = request.selects or request.page or request.crops or request.plot or request.html
    selection = review.select(query) if needs_boxes else None
    if request.index is not None:
        fields, lines = describe_sample(review, request.index, request.page)
    elif selection and (request.selects or request.page):
        page = request.page if not (request.crops or request.html) else None
        fields, lines = describe_selection(review, selection, query, page)
    else:
        fields, lines = describe_dataset(review.manifest, request.split_name)
    if selection and not len(selection.samples):
        return fields | {"saved": []}, lines + ["Nothing was drawn."] * bool(request.files)

    if request.save:
        picture, remarks = _picture(review, selection, request)
        _save_picture(picture, request.save)
        lines += remarks
    if selection and request.plot:
        from ..review.plots import plot_statistics

        buffer = io.BytesIO()
        plot_statistics(review, selection).savefig(
            buffer, format=request.plot.rpartition(".")[2].lower()
        )
        write_own_file(request.plot, buffer.getvalue())
    if selection and request.html:
        write_own_file(request.html, _page(review, selection, request, path))
    return fields | {"saved": request.files}, lines + [f"Saved {file}" for file in request.files]


def _picture(
    review: Review, selection: Selection | None, request: Request
) -> tuple[Image, list[str]]:
    import numpy as np

    from ..review.crops import PAGE_CROPS, draw_crops, in_crop_order
    from ..review.pictures import SHEET_SAMPLES, draw_sample, draw_sheet
    from .listings import page_of

    first = review.span.start
    if selection and request.crops:
        boxes = np.flatnonzero(selection.is_selected)
        if request.index is not None:
            boxes = np.array(review.boxes_of(first + request.index), int)
        if not len(boxes):
            raise UsageError("--crops has nothing to draw, as no selected sample has a box")
        chosen, remark = page_of(in_crop_order(review, boxes), request.page, PAGE_CROPS, "crop")
        return draw_crops(review, chosen), [f"{remark} Each is under its sample's index."]
    if request.index is not None:
        return draw_sample(review.stored, first + request.index, request.index), []
    if selection and (request.selects or request.page):
        numbers = page_of(selection.samples, request.page, SHEET_SAMPLES, "sample")[0].tolist()
        marks = [selection.is_selected[review.boxes_of(number)] for number in numbers]
        return draw_sheet(
            review.stored, [(n, n - first, m) for n, m in zip(numbers, marks, strict=True)]
        ), []
    indices = np.unique(
        np.linspace(0, len(review.span) - 1, SHEET_SAMPLES).round().astype(int)
    ).tolist()
    return draw_sheet(review.stored, [(first + index, index, None) for index in indices]), []


def _page(review: Review, selection: Selection, request: Request, path: str) -> bytes:
    from ..review.page import PAGE_SAMPLES, choose_samples, make_page
    from ..text import valid_text
    from .listings import page_of

    shown: Ints = page_of(selection.samples, request.page, PAGE_SAMPLES, "sample")[0]
    if len(selection.samples) > PAGE_SAMPLES and not request.page:
        shown = choose_samples(review, selection.samples)
    options = {
        "split": request.split_name,
        "class": [*request.class_names],
        "name": [*request.globs],
    }
    asked = options | {"problem": [*request.kinds], "smaller_than": request.smaller_than}
    words = format_choice({name: value for name, value in asked.items() if value is not None})
    title = valid_text(f"{os.path.basename(os.path.abspath(find_folder(path)))} {words}".strip())
    return make_page(
        review, selection, shown, title, summary_lines(review.manifest, request.split_name)
    )


def _save_picture(picture: Image, file: str) -> None:
    buffer = io.BytesIO()
    picture.save(buffer, _PICTURES[os.path.splitext(file)[1].lower()], compress_level=1, quality=90)
    write_own_file(file, buffer.getvalue())
