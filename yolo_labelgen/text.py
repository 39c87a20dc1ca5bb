"""Text files, read in pieces. A byte-order mark outranks the encoding that was named."""

import codecs
from collections.abc import Iterator
from os import PathLike

import webencodings

from .problems import Unreadable, bad_source

File = str | PathLike[str]
_BLOCK = 1 << 18


def read_pieces(file: File, encoding: str, errors: str = "strict") -> Iterator[str]:
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    with open(file, "rb", buffering=0) as stream:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        try:
            yield from webencodings.iter_decode(blocks, codec, errors)[0]
        except UnicodeError as error:
            unread = len(error.object) - error.start if type(error) is UnicodeDecodeError else 0
            good = max(stream.tell() - unread, 0)
            stream.seek(0)
            raise wrong_encoding(file, encoding, stream.read(good).count(b"\n") + 1) from None


def wrong_encoding(file: File, encoding: str, line: int | None) -> Unreadable:
    advice = "name its encoding, such as --encoding gbk"
    return bad_source(str(file), f"not {encoding} text", advice, line, "which-encoding")


def valid_text(text: str) -> str:
    """Text that can be stored. File names, arguments and escapes may hold lone surrogates."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read_text(file: File, encoding: str) -> str:
    return "".join(read_pieces(file, encoding))


def read_head(file: File, encoding: str) -> str:
    """The start of a file of any kind, to tell what it holds."""
    return next(read_pieces(file, encoding, errors="replace"), "")


def is_comment(line: str) -> bool:
    return line[0] == "#" and not line.lstrip("#")[:1].strip()


def read_lines(file: File, encoding: str, comments: bool = False) -> Iterator[tuple[int, str]]:
    """Numbered, stripped lines, without the blank ones, or unless asked for, comments (`# ...`)."""
    number = 0
    for block in _whole_lines(read_pieces(file, encoding)):
        if "\0" in block:
            raise wrong_encoding(file, encoding, number + 1)
        # Files joined by `cat` or `copy` keep a byte-order mark at each seam.
        for line in block.replace("\ufeff", "").splitlines():
            number += 1
            line = line.strip()
            if line and (line[0] != "#" or comments or not is_comment(line)):
                yield number, line


def _whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    unfinished: list[str] = []
    for piece in pieces:
        head, newline, tail = piece.rpartition("\n")
        if newline:
            yield "".join([*unfinished, head, newline])
            unfinished.clear()
        unfinished.append(tail)
    yield "".join(unfinished)
