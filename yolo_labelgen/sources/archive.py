"""Unpacks a zip file into a scratch folder, where it is read as any folder is."""

import os
import shutil
import struct
import zipfile
import zlib
from typing import Any, BinaryIO

from isal import isal_zlib

from ..geometry import blocks
from ..problems.findings import bad_source
from ..problems.wording import excerpt, format_bytes
from ..text import wrong_encoding
from ..workers.threads import map_ahead
from .discover.splits import split_of_folder
from .files import is_system_file

FREE_BYTES, MOST_GROWTH, MOST_MEMBERS = 10**9, 100, 5_000_000
"""A zip may unpack to a gigabyte, or to 100 times its size if that is more."""

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_AT_ONCE_BYTES = 1 << 26
_DAMAGE: tuple[Any, ...] = (
    zipfile.BadZipFile, zlib.error, isal_zlib.error, struct.error, EOFError, NotImplementedError,
    UnicodeError, FileExistsError, NotADirectoryError, IsADirectoryError,
)  # fmt: skip


def unpack(file: str, scratch: str, encoding: str, threads: int) -> tuple[str, str]:
    """Unpack a zip, and return the dataset's folder and that folder's name in messages."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = _members(file, archive, encoding)
            targets = [(os.path.join(scratch, *parts), info) for parts, info in members.items()]
            for folder in {os.path.dirname(target) for target, _ in targets}:
                os.makedirs(folder, exist_ok=True)

            def unpack_some(some: slice) -> None:
                with open(file, "rb", buffering=0) as stream:
                    for target, info in targets[some]:
                        _unpack_member(archive, stream, info, target)

            list(map_ahead(unpack_some, blocks(len(targets), 64), threads))
    except _DAMAGE as error:
        advice = "download it again, or unpack it yourself and give the folder"
        raise bad_source(file, f"cannot be unpacked ({error})", advice) from None
    tops = {parts[0] if len(parts) > 1 else "" for parts in members}
    top = tops.pop() if len(tops) == 1 and not split_of_folder(min(tops)) else ""
    return os.path.normpath(os.path.join(scratch, top)), os.path.normpath(os.path.join(file, top))


def _members(
    file: str, archive: zipfile.ZipFile, encoding: str
) -> dict[tuple[str, ...], zipfile.ZipInfo]:
    """Return the files by the parts of their paths, once all are known to be safe to write."""
    infos = archive.infolist()
    size, limit = sum(i.file_size for i in infos), MOST_GROWTH * os.path.getsize(file)
    if size > max(limit, FREE_BYTES) or len(infos) > MOST_MEMBERS:
        found = f"would unpack to {format_bytes(size)} in {len(infos):,} files, over the limit"
        raise bad_source(file, found, "if you trust it, unpack it yourself and give the folder")
    members: dict[tuple[str, ...], zipfile.ZipInfo] = {}
    for info in infos:
        name = info.filename
        if not (info.flag_bits & _UTF8_NAME or name.isascii()):
            try:
                name = info.orig_filename.encode("cp437").decode(encoding)
            except UnicodeError:
                raise wrong_encoding(file, encoding, 0) from None
        parts = tuple(part for part in name.replace("\\", "/").split("/") if part != ".")
        if ".." in parts or parts[:1] == ("",) or any(":" in part for part in parts[:1]):
            found = f"has a member outside its own folder, {excerpt(name)}"
            raise bad_source(file, found, "pack it again, with relative paths")
        if info.flag_bits & _ENCRYPTED:
            raise bad_source(file, "has a password", "unpack it yourself, and give the folder")
        if parts and parts[-1] and not any(map(is_system_file, parts)):
            if os.name == "nt":  # There, a colon would start another drive or a hidden stream.
                parts = tuple(part.replace(":", "_") for part in parts)
            if members.setdefault(parts, info).CRC != info.CRC:
                raise bad_source(file, f"has two files named {excerpt(name)}", "pack it again")
    return members


def _unpack_member(
    archive: zipfile.ZipFile, stream: BinaryIO, info: zipfile.ZipInfo, target: str
) -> None:
    """Write one file. ISA-L inflates and checks an ordinary one in a third of zipfile's time."""
    is_usual = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    with open(target, "xb") as out:
        if not is_usual or max(info.file_size, info.compress_size) > _AT_ONCE_BYTES:
            with archive.open(info) as member:
                return shutil.copyfileobj(member, out)
        stream.seek(info.header_offset + 26)  # The lengths of the name and the extras lie here.
        stream.seek(sum(struct.unpack("<HH", stream.read(4))), os.SEEK_CUR)
        data = stream.read(info.compress_size)
        if info.compress_type == zipfile.ZIP_DEFLATED:
            data = isal_zlib.decompressobj(-15).decompress(data, info.file_size + 1)
        if len(data) != info.file_size or isal_zlib.crc32(data) != info.CRC:
            raise zipfile.BadZipFile(f"{excerpt(info.filename)} is damaged")
        out.write(data)
    return None
