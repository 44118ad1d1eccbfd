"""Numba's disk cache across processes, on a copy of the package whose files the test changes."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import radiomap

CALLER = """
from radiomap.positioning.callee import get_value
from radiomap.positioning.compiled import compiled

@compiled
def call_callee():
    return get_value()

print(call_callee(), sum(call_callee.stats.cache_hits.values()))
"""
CALLEE = """
from radiomap.domain.constant import OFFSET
from radiomap.positioning.compiled import compiled

@compiled
def get_value():
    return OFFSET + 1
"""


@pytest.mark.parametrize("changed_file", ["positioning/callee.py", "domain/constant.py"])
def test_a_cached_caller_is_recompiled_when_another_file_changes(tmp_path, changed_file):
    package = tmp_path / "radiomap"
    shutil.copytree(Path(radiomap.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "positioning/caller.py").write_text(CALLER)
    (package / "positioning/callee.py").write_text(CALLEE)
    (package / "domain/constant.py").write_text("OFFSET = 1")

    def get_value_and_hit_count():
        command = [sys.executable, "-B", "-c", "import radiomap.positioning.caller"]
        return list(map(int, subprocess.check_output(command, cwd=tmp_path).split()))

    assert get_value_and_hit_count() == [2, 0]
    assert get_value_and_hit_count() == [2, 1]
    (package / changed_file).write_text((package / changed_file).read_text().replace(" 1", " 2"))
    assert get_value_and_hit_count() == [3, 0]
