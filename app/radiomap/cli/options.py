"""Options that several commands share."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from radiomap.formats.options import (
    DateOrder,
    ReadOptions,
    parse_column_pairs,
    parse_sentinel_option,
)

SiteOption = Annotated[
    str | None,
    Option("--site", help="The site. Needed unless the key is bound to one, or there is only one."),
]
RequiredSiteOption = Annotated[str, Option("--site", help="The site; it is created if needed.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
DryRunOption = Annotated[bool, Option("--dry-run", help="Say what would happen, and change nothing.")]

SurveyFilesArgument = Annotated[
    list[Path],
    Argument(
        exists=True,
        dir_okay=False,
        help="A sheet, JSON or another tool's file; or several that belong together.",
    ),
]
ColumnsOption = Annotated[
    list[str] | None, Option("--column", metavar="HEADER=FIELD", help="Read a column as a field. Repeatable.")
]
DateOrderOption = Annotated[DateOrder | None, Option("--date-order", help="For dates such as 01/02/2027.")]
EncodingOption = Annotated[
    str | None, Option("--encoding", help="For text that is not UTF-8, such as cp1252.")
]
SheetOption = Annotated[str | None, Option("--sheet", help="The workbook's sheet to read.")]
UnitOption = Annotated[
    str | None,
    Option(
        "--unit",
        metavar="UNIT",
        help="Of x and y: m, cm, mm, km, ft, or meters per unit, such as 0.05. "
        "lat-lon and lon-lat say they are degrees.",
    ),
]
MissingValueOption = Annotated[
    str | None, Option("--not-heard", metavar="VALUE", help="The value that means 'not heard', or none.")
]
NoHeaderOption = Annotated[
    bool, Option("--no-header", help="The sheet has no header; its columns are 1, 2, 3.")
]
UnsignedOption = Annotated[bool, Option("--unsigned", help="The readings are dBm with the minus left out.")]
AllowOutliersOption = Annotated[bool, Option("--keep-far", help="Accept places that are far from the rest.")]
DefaultLabelOption = Annotated[str | None, Option(help="For scans that name none.")]
DefaultCoordinateOption = Annotated[float | None, Option(help="For scans without coordinates.")]


def extract_read_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Select the file-reading options from a command's `parameters`, as URL query parameters."""
    names = {"column", *(field.name for field in fields(ReadOptions))}
    values = {name: value for name, value in parameters.items() if name in names and value is not None}
    return values | {"wording": "command"}


def build_read_options(parameters: Mapping[str, Any]) -> ReadOptions:
    """Build `ReadOptions` from a command's `parameters`, to read a file without a server."""
    values = extract_read_parameters(parameters)
    values["columns"] = parse_column_pairs(values.pop("column", ()))
    values["not_heard"] = parse_sentinel_option(values.get("not_heard"))
    return ReadOptions(**values)
