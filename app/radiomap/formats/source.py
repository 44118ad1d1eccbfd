"""Size-limited access to an import file: gzip and zip decompression, text decoding and line iteration."""

import codecs
import gzip
import io
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import BinaryIO, TextIO, cast
from zipfile import BadZipFile, ZipFile, ZipInfo

from radiomap.domain import limits
from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from radiomap.domain.validation import sanitize_text
from radiomap.formats.options import ReadOptions

READ_CHUNK_BYTES = 256 * 1024
# In characters. Sufficient for a line, or a pretty-printed scan, with the maximum number of readings.
MAX_RECORD_LENGTH = 2 * limits.MEGABYTE
# A spreadsheet saved with all of its unused rows has 1,048,576.
MAX_BLANK_ROWS = 1_100_000
# Doubled line endings add a blank row after each nonblank row. Those are exempt from `MAX_BLANK_ROWS`.
MAX_ROWS_PER_NONBLANK_ROW = 2
MAX_ZIP_MEMBERS = 10_000

ZIP_SIGNATURE = b"PK\x03\x04"
_GZIP_SIGNATURE = b"\x1f\x8b"
# A zip file with any of these members is a single office document, not a bundle of survey files.
_OFFICE_DOCUMENT_MEMBERS = frozenset({"xl/workbook.xml", "[Content_Types].xml", "mimetype"})


def check_import_size(size_bytes: int) -> None:
    """Raise TooLarge if the uncompressed `size_bytes` exceeds `MAX_IMPORT_BYTES`."""
    if size_bytes > limits.MAX_IMPORT_BYTES:
        limit_mb = limits.MAX_IMPORT_BYTES // limits.MEGABYTE
        raise TooLarge(f"the file exceeds the limit of {limit_mb:,} MB when unpacked; split it")


def check_scan_count(scan_count: int) -> None:
    """Raise TooLarge if `scan_count` exceeds `MAX_IMPORT_SCANS`."""
    if scan_count > limits.MAX_IMPORT_SCANS:
        raise TooLarge(f"the file exceeds the limit of {limits.MAX_IMPORT_SCANS:,} scans; split it")


def read_leading_bytes(file: BinaryIO, byte_count: int) -> bytes:
    """Rewind `file` and read up to `byte_count` bytes."""
    file.seek(0)
    return file.read(byte_count)


def decompress_file(file: BinaryIO) -> BinaryIO:
    """Return a decompressing reader if `file` is gzipped, else `file`, at an unspecified offset.

    The uncompressed size is measured first, so that a decompression bomb is rejected before parsing.
    """
    check_import_size(file.seek(0, io.SEEK_END))
    if read_leading_bytes(file, 2) != _GZIP_SIGNATURE:
        return file
    file.seek(0)
    content = gzip.GzipFile(fileobj=file, mode="rb")
    try:
        while content.read(READ_CHUNK_BYTES):
            check_import_size(content.tell())
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise MalformedInput("the gzip file is corrupt or truncated") from None
    return cast(BinaryIO, content)


@contextmanager
def open_text(file: BinaryIO, options: ReadOptions, errors: str = "strict") -> Iterator[TextIO]:
    """Decode `file` from its start with `options.encoding`, universal newlines and the handler `errors`.

    A UTF-16 byte order mark overrides the default encoding.
    Decoding errors in the `with` block are raised as MalformedInput. `file` stays open.
    """
    has_utf16_mark = read_leading_bytes(file, 2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    default_encoding = "utf-16" if has_utf16_mark else "utf-8-sig"
    file.seek(0)
    try:
        is_utf8 = codecs.lookup(options.encoding).name in ("utf-8", "utf-8-sig")
        text = io.TextIOWrapper(file, default_encoding if is_utf8 else options.encoding, errors)
    except LookupError, ValueError:
        raise InvalidInput(
            f"encoding: '{sanitize_text(options.encoding)}' is not a known text encoding"
        ) from None
    try:
        yield text
    except UnicodeDecodeError as error:
        excerpt = error.object[max(error.start - 20, 0) : error.end + 20].decode("ascii", "replace")
        raise make_encoding_error(options, f" near '{sanitize_text(excerpt)}'") from None
    except UnicodeError:
        raise make_encoding_error(options) from None
    finally:
        # The caller owns `file`, and may have closed it before an unfinished generator is finalized.
        with suppress(ValueError):
            text.detach()


def make_encoding_error(options: ReadOptions, position_clause: str = "") -> MalformedInput:
    """Return the error for undecodable text. `position_clause` is empty or of the form " near '...'"."""
    encoding = "UTF-8" if options.encoding == ReadOptions.encoding else sanitize_text(options.encoding)
    return MalformedInput(
        f"the file is not {encoding} text{position_clause}; save it as UTF-8, or set its encoding, "
        f"as in {options.format_option('encoding', 'cp1252')} or "
        f"{options.format_option('encoding', 'utf-16')}"
    )


def read_leading_text(file: BinaryIO, options: ReadOptions) -> str:
    """Return a prefix of the text long enough for format detection, title rows and the widest header."""
    with open_text(file, options, "replace") as text:
        leading_text = text.read(MAX_RECORD_LENGTH + 1)
    if len(leading_text) > MAX_RECORD_LENGTH and not leading_text.strip("\0 \n\t"):
        raise TooLarge(f"the first {MAX_RECORD_LENGTH:,} characters of the file are blank")
    if not leading_text.strip():
        raise InvalidInput("the file contains no scans: it is empty")
    return leading_text


def iter_nonblank_lines(text: TextIO) -> Iterator[tuple[int, str]]:
    """Yield (1-based line number, line). Raises TooLarge past `MAX_RECORD_LENGTH` or `MAX_BLANK_ROWS`."""
    nonblank_count = 0
    for line_number, line in enumerate(iter(partial(text.readline, MAX_RECORD_LENGTH + 1), ""), 1):
        if len(line) > MAX_RECORD_LENGTH:
            raise TooLarge(f"line {line_number} is longer than {MAX_RECORD_LENGTH:,} characters")
        if not line.isspace():
            nonblank_count += 1
            yield line_number, line
        elif line_number > MAX_BLANK_ROWS + MAX_ROWS_PER_NONBLANK_ROW * nonblank_count:
            raise TooLarge(f"line {line_number}: the file has more than {MAX_BLANK_ROWS:,} blank lines")


@contextmanager
def _translate_zip_errors() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise MalformedInput(f"not a readable zip file or xlsx workbook: {sanitize_text(error)}") from None


class ZipReader:
    """A zip file whose `members` exclude empty and hidden files. The size limit applies to their total."""

    def __init__(self, file: BinaryIO) -> None:
        with _translate_zip_errors():
            self._zip = ZipFile(file)
        self.is_office_document = not _OFFICE_DOCUMENT_MEMBERS.isdisjoint(self._zip.namelist())
        self.members = [member for member in self._zip.infolist() if _is_data_member(member)]
        if len(self.members) > MAX_ZIP_MEMBERS:
            raise TooLarge(f"the zip file contains {len(self.members):,} files; limit is {MAX_ZIP_MEMBERS:,}")
        check_import_size(sum(member.file_size for member in self.members))
        self._uncompressed_sizes: dict[ZipInfo, int] = {}

    @contextmanager
    def open_member(self, member: ZipInfo) -> Iterator[BinaryIO]:
        """Extract `member` to a temporary file, because parsers make several passes, and decompress it."""
        with TemporaryFile() as extracted_file:
            with _translate_zip_errors(), self._zip.open(member) as source:
                shutil.copyfileobj(source, extracted_file)
            content = decompress_file(extracted_file)
            self._uncompressed_sizes[member] = content.seek(0, io.SEEK_END)
            check_import_size(sum(self._uncompressed_sizes.values()))
            yield content


def _is_data_member(member: ZipInfo) -> bool:
    path_parts = PurePosixPath(member.filename).parts
    return member.file_size > 0 and not any(part.startswith((".", "__MACOSX")) for part in path_parts)


@contextmanager
def open_file_bundle(paths: Sequence[Path]) -> Iterator[BinaryIO]:
    """Open `paths` as one import file: a single path as it is, and several as a temporary zip file."""
    if len(paths) == 1:
        with paths[0].open("rb") as single_file:
            yield single_file
        return
    with TemporaryFile() as file:
        with ZipFile(file, "w", strict_timestamps=False) as bundle:
            for file_number, path in enumerate(paths, 1):
                name = path.name.lstrip(".")
                bundle.write(path, f"{file_number}/{name}" if name in bundle.namelist() else name)
        file.seek(0)
        yield file
