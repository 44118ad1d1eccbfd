"""Identification of file formats that cannot be imported, so that the error can name the format."""

import re
from typing import BinaryIO

from radiomap.domain.errors import MalformedInput
from radiomap.formats.source import read_leading_bytes

# The comments before an ARFF header can be several pages long.
_LEADING_BYTE_COUNT = 65_536
_SAVE_AS_CSV = "save its scans as CSV, with a row for each reading, as in scan,x,y,bssid,rssi"
_EXTRACT = "extract it, and import the files directly or as a zip or gzip file"
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*+"
_XML_PROLOG = _TEXT_START + rb"(?:<[?!][^>]*+>\s*+)*+"

# Tuples of a pattern for the start of the file, the format, and the remedy. The first match applies.
_FORMATS = [
    (re.compile(pattern, re.DOTALL), description, remedy)
    for pattern, description, remedy in (
        (
            rb"\xd0\xcf\x11\xe0",
            "an xls or password-protected Excel file",
            "save the file as unprotected xlsx or CSV",
        ),
        (rb"SQLite format 3\0", "an SQLite database", _SAVE_AS_CSV),
        (rb"\0\x01\0\0Standard (?:Jet|ACE) DB", "an Access database", _SAVE_AS_CSV),
        (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", _SAVE_AS_CSV),
        (rb"# Created by Octave", "an Octave data file", _SAVE_AS_CSV),
        (rb"\x89HDF\r\n", "an HDF5 file", _SAVE_AS_CSV),
        (rb"CDF[\x01\x02\x05]", "a NetCDF file", _SAVE_AS_CSV),
        (rb"\x93NUMPY", "a NumPy array file", _SAVE_AS_CSV),
        (rb"PAR1[\0\x15]", "a Parquet file", _SAVE_AS_CSV),
        (rb"ARROW1\0|FEA1\0", "an Arrow or Feather file", _SAVE_AS_CSV),
        (rb"Obj\x01", "an Avro file", _SAVE_AS_CSV),
        (rb"\x80[\x02-\x05]|\((?:dp|lp)[01]\r?\n", "a Python pickle", _SAVE_AS_CSV),
        (rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]", "an R data file", _SAVE_AS_CSV),
        (rb"\xac\xed\0\x05", "a serialized Java object", _SAVE_AS_CSV),
        (rb"bplist0", "a binary property list", _SAVE_AS_CSV),
        (rb"\0\0\x27\x0a", "a shapefile", _SAVE_AS_CSV),
        (rb"#ROSBAG V|\x89MCAP", "a ROS bag", _SAVE_AS_CSV),
        (
            rb"[\xd4\x4d][\xc3\x3c]\xb2\xa1|\xa1\xb2[\xc3\x3c][\xd4\x4d]|\n\r\r\n.{4}(?:M<\+\x1a|\x1a\+<M)",
            "a packet capture",
            _SAVE_AS_CSV,
        ),
        (rb"%PDF-", "a PDF document", _SAVE_AS_CSV),
        (rb"\{\\rtf", "an RTF document", _SAVE_AS_CSV),
        (
            rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP|BM.{4}\0{4}|.{4}ftyp(?:hei|avif)|"
            + _XML_PROLOG
            + rb"<svg\b",
            "an image",
            f"a floor plan is uploaded as a plan; for a survey, {_SAVE_AS_CSV}",
        ),
        (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", _EXTRACT),
        (rb"Rar!\x1a\x07", "a RAR archive", _EXTRACT),
        (rb".{257}ustar(?:\0|  \0)", "a tar archive", _EXTRACT),
        (rb"BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd", "compressed with bzip2, xz or Zstandard", _EXTRACT),
        (
            rb"version https://git-lfs",
            "a Git LFS pointer",
            "fetch the file that it refers to, with git lfs pull",
        ),
        (_TEXT_START + rb"(?:%[^\n]*+\s*+)*+(?i:@relation)\s", "a Weka ARFF file", _SAVE_AS_CSV),
        (
            _TEXT_START
            + rb"(?:(?:--|/\*)[^\n]*+\s*+)*+(?i:CREATE TABLE|INSERT INTO|DROP TABLE|PRAGMA |SET \w+ ?=)",
            "an SQL dump",
            _SAVE_AS_CSV,
        ),
        (_XML_PROLOG + rb"<osm\b", "an OpenStreetMap XML file", _SAVE_AS_CSV),
        (_XML_PROLOG + rb"<kml\b", "a KML (XML) file", _SAVE_AS_CSV),
        (_XML_PROLOG + rb"<gpx\b", "a GPX (XML) file", _SAVE_AS_CSV),
        (
            _XML_PROLOG + rb"(?i:<html)\b",
            "an HTML page",
            f"download the raw file that it shows, or {_SAVE_AS_CSV}",
        ),
        # A closing tag is required without a declaration, because a sheet's title can be in angle brackets.
        (
            _TEXT_START + rb"<\?xml|" + _XML_PROLOG + rb"<\w[^<>]*+>\s*+<.*(?:</|/>)",
            "an XML file",
            _SAVE_AS_CSV,
        ),
    )
]


def find_unsupported_format_error(file: BinaryIO) -> MalformedInput | None:
    """Return an error that names the format and the remedy, if `file` starts like an unsupported format."""
    leading_bytes = read_leading_bytes(file, _LEADING_BYTE_COUNT)
    for pattern, description, remedy in _FORMATS:
        if pattern.match(leading_bytes):
            return MalformedInput(f"the file is {description}, which is not supported; {remedy}")
    return None
