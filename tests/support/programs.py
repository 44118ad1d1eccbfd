"""Lookup of external programs and free ports."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

RADIOMAP_EXECUTABLE = str(Path(sys.executable).with_name("radiomap"))


def require_program(*names: str, extra_directories: tuple[Path, ...] = ()) -> str:
    """Return the path of the first installed program of `names`, or skip the test (a failure in CI)."""
    search_path = os.pathsep.join([os.environ["PATH"], *map(str, extra_directories)])
    for name in names:
        if program_path := shutil.which(name, path=search_path):
            return program_path
    pytest.skip(f"{names[0]} is not installed")


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
