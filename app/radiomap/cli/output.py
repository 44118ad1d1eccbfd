"""Formatting and printing of command output. User-supplied text is never interpreted as markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.progress import Progress


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def print_to_stderr(text: str) -> None:
    """Print a diagnostic, keeping standard output for results that a program may parse."""
    print(text, file=sys.stderr, flush=True)


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` in aligned columns, with "-" for None. An empty `title` is omitted."""
    from rich.cells import cell_len, set_cell_size

    # `rich.table.Table` takes seconds for thousands of rows, and truncates identifiers to fit.
    lines = [list(columns), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    if title:
        print(f"\n{title}")
    for line in lines:
        print("  ".join(map(set_cell_size, line, widths, strict=False)).rstrip())


def create_progress_bar() -> Progress:
    """Return a progress bar that draws on standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    return Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), redirect_stdout=False)


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun` in the singular or plural, such as "1,200 scans"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_location(location: Mapping[str, Any]) -> str:
    """Format a location or a fix, such as "kitchen, floor 1, x 2.0 y 3.5"."""
    parts = [location["room"]] if location.get("room") else []
    parts += [f"{label} {location[label]}" for label in ("building", "floor") if location.get(label)]
    if location.get("x") is not None:
        parts.append(f"x {location['x']:.1f} y {location['y']:.1f}")
    elif location.get("latitude") is not None:
        parts.append(f"{location['latitude']:.6f} {location['longitude']:.6f}")
    return ", ".join(parts) or "the unnamed floor"
