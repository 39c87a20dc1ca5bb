"""Pictures and pages that we write end with a mark, so that they are known again.

A marked file is never taken for one of a dataset's images, and no other file is overwritten.
"""

import os
from contextlib import suppress

from .problems.errors import UsageError

MARK = b"\n<!-- made by yolo-labelgen -->\n"


def is_own_file(file: str) -> bool:
    with suppress(OSError), open(file, "rb", buffering=0) as stream:
        stream.seek(-len(MARK), os.SEEK_END)
        return stream.read() == MARK
    return False


def check_output(option: str, file: str, *suffixes: str) -> None:
    """Refuse a name that has another ending than these, or that belongs to the user's own file."""
    if os.path.splitext(file)[1].lower() not in suffixes:
        raise UsageError(f"{option} is {file!r}: expected a name ending in {', '.join(suffixes)}")
    if os.path.exists(file) and os.path.getsize(file) and not is_own_file(file):
        found = f"{option} {file} exists, and yolo-labelgen did not make it"
        raise UsageError(f"{found}: choose another name, or delete that file")


def write_own_file(file: str, data: bytes) -> None:
    with open(file, "wb") as stream:
        stream.write(data + MARK)
