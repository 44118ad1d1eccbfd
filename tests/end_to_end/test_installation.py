"""Installations outside the checkout: a wheel without constraints, `pip install .` and a git URL."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import orjson
from typer.main import get_command

from radiomap.api.openapi import EXAMPLE_SIGNAL_PAIRS, EXAMPLE_SURVEY
from radiomap.cli.main import cli
from radiomap.simulation.building import SimulatedBuilding
from tests.support.programs import require_program
from tests.support.server import ADMIN_KEY, ServerProcess, build_environment, wait_until

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run_command(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_sources(parent_directory):
    """Copy the files that the Dockerfile copies, so that a file missing there fails these tests."""
    source_directory = parent_directory / "source"
    source_directory.mkdir()
    for line in re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE):
        for name in line.split():
            (ROOT / name).copy_into(source_directory)
    for cache_directory in list(source_directory.rglob("__pycache__")):
        shutil.rmtree(cache_directory)
    return source_directory


def create_venv(parent_directory):
    run_command(sys.executable, "-m", "venv", "--without-pip", parent_directory / "venv")
    return parent_directory / "venv"


def get_site_packages(venv):
    return next(venv.glob("lib/*/site-packages"))


def install_with_pip(source_directory, requirement):
    """Install `requirement` in a new environment that imports its dependencies from this one."""
    venv = create_venv(source_directory.parent)
    pip = (sys.executable, "-m", "pip", "--python", venv)
    run_command(*pip, "install", "--no-deps", "--no-compile", requirement, cwd=source_directory)
    # A path in a .pth file does not bring the editable install along.
    (get_site_packages(venv) / "dependencies.pth").write_text(str(Path(httpx.__file__).parents[1]))
    shutil.rmtree(source_directory)
    code = "import radiomap; print(radiomap.__file__)"
    assert str(venv) in run_command(venv / "bin/python", "-c", code, cwd=venv)
    return venv


def copy_numba_cache(venv):
    """Save a compilation. Numba ignores files that come from other sources or another Numba release."""
    for path in (ROOT / "app").rglob("*.nb[ic]"):
        target = get_site_packages(venv) / path.relative_to(ROOT / "app")
        target.parent.mkdir(parents=True, exist_ok=True)
        path.copy(target)


def assert_serves(server):
    site = server.create_site(EXAMPLE_SURVEY["scans"])
    assert (
        server.admin_client.get(f"/v1/sites/{site}/location?signals={EXAMPLE_SIGNAL_PAIRS}").json()["room"]
        == "kitchen"
    )
    static = ROOT / "app/radiomap/console/static"
    files = list(filter(Path.is_file, static.rglob("*")))
    assert static / "index.html" in files
    for file in files:
        assert server.admin_client.get(f"/console/{file.relative_to(static)}").content == file.read_bytes()


def list_commands():
    return {
        (name, *subcommand.split())
        for name, command in get_command(cli).commands.items()
        for subcommand in getattr(command, "commands", [""])
    }


def test_a_wheel_with_unconstrained_dependencies_runs_every_command(tmp_path, monkeypatch):
    run_command(UV, "build", "--wheel", "--python", sys.executable, "-o", tmp_path, copy_sources(tmp_path))
    venv, (wheel,) = create_venv(tmp_path), tmp_path.glob("*.whl")
    run_command(UV, "pip", "install", "--python", venv, "--only-binary", ":all:", wheel)
    # uv installs no bytecode, so without it each command would compile its imports again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    copy_numba_cache(venv)
    program, executed = venv / "bin/radiomap", [("serve",), ("demo",)]
    building = SimulatedBuilding(floor_count=1, rooms_per_row=2)
    scans = [scan.to_json() for scan in building.simulate_survey()]
    (tmp_path / "survey.jsonl").write_bytes(b"\n".join(map(orjson.dumps, scans)))
    (tmp_path / "capture").write_text("A4\\:2B\\:8C\\:10\\:22\\:F1:50\nA4\\:2B\\:8C\\:10\\:22\\:F2:80\n")
    (tmp_path / "locations.csv").write_text("bssid,x,y\na4:2b:8c:10:22:f1,1,2\n")
    (tmp_path / "devices.csv").write_text("device,type\npump-7,pump\n")
    capture, (first, second, *_) = "--from capture --format nmcli", building.access_points

    with ServerProcess(tmp_path, command=(program, "serve")) as server:
        variables = build_environment(url=server.url, key=ADMIN_KEY, database_url=server.database_url)

        def run_radiomap(command_line):
            executed.append(tuple(command_line.split()))
            return run_command(program, *executed[-1], cwd=tmp_path, env=variables)

        assert_serves(server)
        for command_line, expected_output in {
            f"scan {capture}": "a4:2b:8c:10:22:f1",
            f"survey --site home --room kitchen {capture}": "Stored 1 scan",
            f"locate --site home {capture}": "You are in kitchen",
            "import survey.jsonl --site clinic": f"Stored {len(scans)} scans",
            "imports --site clinic": str(len(scans)),
            "sites": "clinic",
            "access-point-locations locations.csv --site ward": "Stored 1 access point location",
            "access-point-locations --site ward": "x 1.0 y 2.0",
            "register devices.csv --site clinic": "Registered 1 new device",
            "surveys --site clinic": "floor 1, walk 2",
            "evaluate survey.jsonl --plot errors.png": "held-out",
            "evaluate survey.jsonl --test survey.jsonl": "test file",
            "evaluate --site clinic": "held-out",
            "export --site home": "kitchen",
            "health --site clinic --json": '"suspect_scan_count"',
            "access-points list --site clinic": first,
            f"access-points exclude {first} --site clinic": first,
            f"access-points restore {first} --site clinic": first,
            f"access-points replace {second} a4:2b:8c:10:22:f1 --site clinic": second,
            "scans relabel --site home --room kitchen --set room=pantry": "Relabelled 1 scan",
            "scans list --site home": "pantry",
            "scans delete --site home --room pantry": "Deleted 1 scan",
            "keys create display --scope read": "rm_",
            "keys list": "display",
        }.items():
            assert expected_output in run_radiomap(command_line), command_line
        (key,) = server.admin_client.get("/v1/keys").json()["keys"]
        run_radiomap(f"keys revoke {key['id']}")
        assert "display" not in json.dumps(server.admin_client.get("/v1/keys").json())
        run_radiomap("backup backup.db")
        assert (tmp_path / "backup.db").read_bytes().startswith(b"SQLite format 3")

    with ServerProcess(tmp_path, command=(program, "demo")) as demo:
        assert wait_until(lambda: "RADIOMAP_KEY=" in demo.log)
    assert list_commands() <= {arguments[:length] for arguments in executed for length in (1, 2)}


def test_a_git_url_installs_migrates_and_serves(tmp_path):
    source_directory = copy_sources(tmp_path)
    git = (
        require_program("git"),
        "-C",
        source_directory,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
    )
    for arguments in (("init",), ("add", "."), ("commit", "-m", "Copy")):
        run_command(*git, *arguments)
    venv = install_with_pip(source_directory, f"radiomap @ git+file://localhost{source_directory}")
    copy_numba_cache(venv)
    with ServerProcess(tmp_path, command=(venv / "bin/radiomap", "serve")) as server:
        assert_serves(server)


def test_a_source_directory_installs_and_serves_with_no_writable_cache_directory(tmp_path, monkeypatch):
    venv = install_with_pip(copy_sources(tmp_path), ".")
    # A file at the path of each cache directory makes it unwritable even for root, unlike permissions.
    for package in {file.parent for file in get_site_packages(venv).glob("radiomap/**/*.py")}:
        shutil.rmtree(package / "__pycache__", ignore_errors=True)
        (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    with ServerProcess(tmp_path, command=(venv / "bin/radiomap", "serve")) as server:
        assert_serves(server)
    assert "Traceback" not in server.log
