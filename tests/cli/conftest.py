import gzip
import secrets
import subprocess
import sys

import pytest

from radiomap.formats.export import encode_scans_jsonl
from radiomap.simulation.building import SimulatedBuilding
from tests.support.programs import RADIOMAP_EXECUTABLE
from tests.support.server import ADMIN_KEY, build_environment


@pytest.fixture
def site():
    """An unused site name."""
    return f"site-{secrets.token_hex(4)}"


@pytest.fixture
def radiomap(sqlite_server, tmp_path):
    """A function that runs the CLI in `tmp_path` against the shared server, and asserts its exit status."""

    def run_command(*arguments, status=0, **settings):
        environment = build_environment(**{"url": sqlite_server.url, "key": ADMIN_KEY, **settings})
        command = [RADIOMAP_EXECUTABLE, *map(str, arguments)]
        result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_command


@pytest.fixture
def program_installer(tmp_path, monkeypatch):
    """A function that puts a Python script on an otherwise empty PATH, as a fake scanner.

    The script can read its `arguments` and `call`, the number of times that it has been run.
    """
    monkeypatch.setenv("PATH", str(tmp_path))

    def install_program(name, body):
        program = tmp_path / name
        program.write_text(
            f"#!{sys.executable} -S\nimport sys, time\narguments = ' '.join(sys.argv[1:])\n"
            f"with open(__file__ + '.calls', 'a') as log: log.write('.'); call = log.tell()\n{body}\n"
        )
        program.chmod(0o755)

    return install_program


@pytest.fixture
def survey_file(tmp_path):
    path = tmp_path / "survey.jsonl.gz"
    path.write_bytes(
        gzip.compress(
            b"".join(encode_scans_jsonl(SimulatedBuilding(floor_count=2, rooms_per_row=2).simulate_survey()))
        )
    )
    return path


@pytest.fixture
def building():
    return SimulatedBuilding(floor_count=2, rooms_per_row=3)
