"""Text files, read in pieces. A byte-order mark outranks the encoding that was named."""

import codecs
import io
from collections.abc import Iterator
from functools import cache
from os import PathLike

import webencodings

from .problems.errors import DataError
from .problems.findings import remark, stop

File = str | PathLike[str]
_BLOCK, _HEAD = 1 << 18, 1 << 16


@cache
def _codec(encoding: str) -> webencodings.Encoding:
    return webencodings.Encoding(encoding, codecs.lookup(encoding))


def read_pieces(file: File, encoding: str) -> Iterator[str]:
    with open(file, "rb", buffering=0) as stream:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        try:
            yield from webencodings.iter_decode(blocks, _codec(encoding), "strict")[0]
        except UnicodeError as error:
            unread = len(error.object) - error.start if type(error) is UnicodeDecodeError else 0
            good = max(stream.tell() - unread, 0)
            stream.seek(0)
            raise wrong_encoding(file, encoding, stream.read(good).count(b"\n") + 1) from None


def wrong_encoding(file: File, encoding: str, line: int) -> DataError:
    advice, found = (
        "name its encoding, such as --encoding gbk, big5 or cp1252",
        f"not {encoding} text",
    )
    choices = [{"encoding": "gbk"}] if encoding == "utf-8" else []
    return stop(remark("which-encoding", found, advice, str(file), line, choices))


def valid_text(text: str) -> str:
    """Return text that can be stored. File names, arguments and escapes can hold surrogates."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read_bytes(file: File) -> bytes:
    with io.FileIO(file) as stream:
        return stream.readall()


def read_text(file: File, encoding: str) -> str:
    """Return the whole of a small file, such as one image's labels."""
    data = read_bytes(file)
    try:
        return str(webencodings.decode(data, _codec(encoding), "strict")[0])
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise wrong_encoding(file, encoding, line) from None


def read_head(file: File, encoding: str) -> str:
    """Return the start of a file of any kind, to tell what it holds."""
    with open(file, "rb", buffering=0) as stream:
        return str(webencodings.decode(stream.read(_HEAD), _codec(encoding))[0])


def is_comment(line: str) -> bool:
    return line[0] == "#" and not line.lstrip("#")[:1].strip()


def read_lines(
    file: File,
    encoding: str,
    comments: bool = False,
    small: bool = False,
    margins: str | None = None,
) -> Iterator[tuple[int, str]]:
    """Yield numbered, stripped lines. Blank ones are left out, and by default comments too.

    A `small` file is read at once, which is quicker than in pieces. `margins` are the characters
    to strip, if not all white space.
    """
    number = 0
    blocks = [read_text(file, encoding)] if small else _whole_lines(read_pieces(file, encoding))
    for block in blocks:
        if "\0" in block:
            raise wrong_encoding(file, encoding, number + 1)
        # Files joined by `cat` or `copy` keep a byte-order mark at each seam.
        for line in block.replace("\ufeff", "").splitlines():
            number += 1
            line = line.strip(margins)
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
