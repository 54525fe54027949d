"""From a text file in any usual encoding to UTF-8, within the limits on lines and archives."""

from __future__ import annotations

import codecs
import gzip
import re
import zlib
from pathlib import Path
from typing import IO

from confprobench_hf.errors import InputError
from confprobench_hf.limits import MAX_ARCHIVE_EXPANSION, MAX_LINE_BYTES

SMALL_EXPANSION_BYTES = 128 * 2**20
"""Small files may be very repetitive, so they may expand this far whatever the ratio."""

_BLOCK = 2**20
# UTF-32's marks begin with UTF-16's, so they come first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FENCED = re.compile(rb"\s*```\w*[ \t]*(?=[\r\n])")


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(packed * MAX_ARCHIVE_EXPANSION, SMALL_EXPANSION_BYTES):
        raise InputError(
            f"{name} expands to more than {MAX_ARCHIVE_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it or save it as plain CSV or JSON Lines."
        )


def read_utf8(path: Path, *, zipped: bool) -> tuple[bytes, tuple[str, ...]]:
    """The file's text as UTF-8, and notes on any guess that was made."""
    try:
        with gzip.open(path) if zipped else path.open("rb") as stream:
            _check_sizes(stream, path)
            stream.seek(0)
            data = stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy or download it again.") from None
    data, notes = _to_utf8(data, path)
    if opening := _FENCED.match(data):
        data = b"\n" * opening[0].count(b"\n") + data[opening.end() :].rstrip().removesuffix(b"```")
    return data, notes


def _check_sizes(stream: IO[bytes] | gzip.GzipFile, path: Path) -> None:
    """Go through the file once without keeping it, so that a refusal costs no memory."""
    packed = path.stat().st_size
    block = stream.read(_BLOCK)
    # A JSON document is often one line, so there the limit is on a record.
    is_document = block.lstrip(codecs.BOM_UTF8 + b" \r\n").startswith(b"[") or ".json" in path.suffixes
    ends = (b"\n", b"\r", b"}") if is_document else (b"\n", b"\r")
    total = length = lines = 0
    while block:
        total += len(block)
        check_expansion(str(path), packed, total)
        first = min((found for end in ends if (found := block.find(end)) >= 0), default=len(block))
        if length + first > MAX_LINE_BYTES:
            raise InputError(
                f"{path}, line {lines + 1}, is longer than {MAX_LINE_BYTES // 2**20} MiB, which is the limit. "
                "Write one row a line, and keep large images in files of their own."
            )
        length = length + first if first == len(block) else len(block) - 1 - max(map(block.rfind, ends))
        lines += block.count(b"\n")
        block = stream.read(_BLOCK)


def _to_utf8(data: bytes, path: Path) -> tuple[bytes, tuple[str, ...]]:
    if wide := _wide_encoding(data):
        try:
            return data.decode(wide).encode(), ()
        except UnicodeError:
            raise InputError(f"{path} is damaged {wide.upper()} text. Save it again as UTF-8.") from None
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        if not _is_western(data):
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}, is not UTF-8, UTF-16 or Windows-1252 text. Save the table again as UTF-8."
            ) from None
        return data.decode("cp1252").encode(), ("Read as Windows-1252, since it is not UTF-8.",)
    return data, ()


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0:64:2].count(0), data[1:64:2].count(0)
    if max(even, odd) > len(data[:64]) // 4 and min(even, odd) < 2:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _is_western(data: bytes) -> bool:
    """Tell Windows-1252 from damaged UTF-8, and from code pages whose whole words lie outside ASCII."""
    runs = re.findall(rb"[\x80-\xff]+", data)
    utf8 = sum(run.decode(errors="ignore").encode() == run for run in runs)
    in_words = sum(len(run) for run in runs if len(run) > 3)
    undefined = re.search(rb"[\x00\x81\x8d\x8f\x90\x9d]", data)
    return not undefined and utf8 * 4 <= len(runs) and in_words * 2 <= sum(map(len, runs))
