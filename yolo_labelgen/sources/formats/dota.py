"""`dota`: a `.txt` for each image, with `x1 y1 ... x4 y4 class difficult` on each line."""

import re

from ...problems.wording import excerpt
from ..annotations import Builder, Reading
from ..discover.label_files import pair_all, read_all
from ..discover.pairing import LabelKind
from ..files import Source
from ..tokens import BadRow, numbers
from . import Format

ROW = re.compile(r"^\s*(?:[-+.,\de]+[ \t]+){8}[^\s\d.+-]\S*(?:[ \t]+\S+)*?\s*$", re.MULTILINE)
_HEADING = re.compile(r"(imagesource|gsd|acquisition dates?):", re.IGNORECASE)


def _is_label(head: str) -> bool:
    return bool(ROW.search(head[:1000]) or _HEADING.match(head))


def read(source: Source, files: list[str], builder: Builder) -> None:
    def read_label(row: int, file: str) -> None:
        builder.begin(file)
        for line, text in source.lines(file, small=True):
            try:
                if not _HEADING.match(text):
                    _add_box(builder, row, text, line)
            except BadRow as error:
                builder.reject(row, error, line)

    read_all(source, builder, pair_all(source, LabelKind(".txt", _is_label)), [], read_label)


def _add_box(builder: Builder, row: int, text: str, line: int) -> None:
    tokens = text.split()
    if len(tokens) < 9:
        raise BadRow(f"the row is {excerpt(text)}", "expected four points and a class")
    has_flag = len(tokens) > 9 and tokens[-1] in ("0", "1", "2")
    name = " ".join(tokens[8 : -1 if has_flag else None])
    builder.add_outline(row, builder.named(name), numbers(tokens[:8]), line)
    if has_flag and tokens[-1] != "0":
        builder.mark_last("difficult")


FORMAT = Format(
    suffixes=(".txt",),
    claims=lambda source: _is_label(source.head(source.path)),
    find=lambda source: source.find_any(".txt", _is_label),
    read=read,
    usual=Reading("xyxy"),
    takes="",
    is_fallback=True,
)
