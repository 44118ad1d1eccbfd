"""The manual's examples and tutorial run, and it names every route, command and setting."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from radiomap.cli.main import cli
from radiomap.services.settings import Settings
from tests.support.programs import RADIOMAP_EXECUTABLE, require_program
from tests.support.server import ServerProcess, build_environment, wait_until

ROOT = Path(__file__).parents[2]
OUTPUT_COMMENT = r"\S  +# (.+)"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL_URL = "http://127.0.0.1:8000"
# The tutorial shortens these values, and later commands contain the shortened form.
SHORTENED_FIELDS = ("key", "token", "track")
TIME_FIELDS = ("at", "age_s", "created_at", "expires_at", "last_report_at", "measured_at")
VARYING_FIELDS = {"id", "instance_id", *SHORTENED_FIELDS, *TIME_FIELDS}
# Coordinates have four decimals, of which the last can depend on the CPU.
FLOAT_TOLERANCE = 0.0002


def read_manual():
    return "".join(map(Path.read_text, PAGES))


def test_examples_print_the_output_in_their_comments(tmp_path):
    require_program("curl")
    blocks = re.findall(r"```(sh|python) example\n(.*?)```", read_manual(), re.DOTALL)
    assert len(blocks) >= 5
    assert sum(bool(re.search(OUTPUT_COMMENT, code)) for _, code in blocks) >= 5
    with ServerProcess(tmp_path, command=(RADIOMAP_EXECUTABLE, "demo")) as demo:
        key = wait_until(lambda: re.search("RADIOMAP_KEY=(.+)", demo.log))[1]
        for language, code in blocks:
            command = ["sh" if language == "sh" else sys.executable, "-c", code]
            environment = build_environment(url=demo.url, key=key) | {"no_proxy": "*"}
            stdout = subprocess.run(
                command, env=environment, capture_output=True, text=True, check=True
            ).stdout
            assert '"detail"' not in stdout
            for expected_output in re.findall(OUTPUT_COMMENT, code):
                assert expected_output in stdout


def read_tutorial_steps():
    """Return each shell block of the tutorial with the reply printed after it, or with "" if it has none."""
    steps = []
    page = (ROOT / "docs/tutorial.md").read_text()
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "sh":
            steps.append([text, ""])
        elif language != "diagram":
            assert not steps[-1][1], f"this reply follows no command:\n{text}"
            steps[-1][1] = text
    return steps


class ApproximateFloat(float):
    def __eq__(self, other):
        return isinstance(other, float) and abs(self - other) <= FLOAT_TOLERANCE


def parse_reply(text):
    """Parse a JSON reply, replacing each value in `VARYING_FIELDS` by its type. Other text is unchanged."""

    def mask_varying_fields(fields):
        return {name: type(value) if name in VARYING_FIELDS else value for name, value in fields.items()}

    if not text.startswith("{"):
        return text
    return json.loads(text, object_hook=mask_varying_fields, parse_float=ApproximateFloat)


def assert_replies_match(printed_reply, actual_reply):
    assert parse_reply(printed_reply) == parse_reply(actual_reply)


def test_tutorial_prints_the_replies_of_an_empty_server(database_url, tmp_path):
    require_program("curl")
    search_path = os.pathsep.join([str(Path(RADIOMAP_EXECUTABLE).parent), os.environ["PATH"]])
    environment = build_environment() | {"no_proxy": "*", "PATH": search_path}
    steps = read_tutorial_steps()
    assert sum(bool(printed_reply) for _, printed_reply in steps) >= 12
    # Without RADIOMAP_ADMIN_KEY, the server prints its first key, as it does for a reader.
    with ServerProcess(tmp_path, database_url, admin_key="") as server:
        key_pattern = "export RADIOMAP_KEY=(.+)"
        substitutions = {
            TUTORIAL_URL: server.url,
            re.search(key_pattern, steps[0][0])[1]: re.search(key_pattern, server.log)[1],
        }
        exports = []
        for code, printed_reply in steps:
            for printed_value, actual_value in substitutions.items():
                code = code.replace(printed_value, actual_value)
            assert "…" not in code, "no earlier reply has this shortened value"
            script = "\n".join([*exports, code])
            actual_reply = subprocess.run(
                ["sh", "-ec", script], env=environment, capture_output=True, text=True, check=True
            ).stdout
            assert_replies_match(printed_reply, actual_reply)
            exports += re.findall("^export .+", code, re.MULTILINE)
            for name in SHORTENED_FIELDS:
                if f'"{name}":' in printed_reply:
                    substitutions[json.loads(printed_reply)[name]] = json.loads(actual_reply)[name]


@pytest.mark.parametrize(
    ("actual_text", "printed_text"),
    [
        ('"x": 3.9851', '"x": 3.9861'),
        ('"lab"', '"kitchen"'),
        ('"floor": null, ', ""),
        ('"floor": null', '"floor": null, "level": null'),
        ('"track": "qLFE"', '"track": null'),
        ('"type": "exit"', '"type": "enter"'),
    ],
)
def test_a_wrong_tutorial_reply_does_not_match(actual_text, printed_text):
    reply = '{"x": 3.9851, "floor": null, "room": "lab", "track": "qLFE", "events": [{"type": "exit"}]}'
    assert_replies_match(reply.replace("qLFE", "other").replace("3.9851", "3.9852"), reply)
    with pytest.raises(AssertionError):
        assert_replies_match(reply.replace(actual_text, printed_text), reply)


def test_every_route_is_documented(sqlite_server):
    manual_text = read_manual().replace("…", "/v1/sites/{site}")
    for path, operations in sqlite_server.admin_client.get("/openapi.json").json()["paths"].items():
        for method in operations:
            assert re.search(f"`{method.upper()} {re.escape(path)}[`?]", manual_text), (method, path)


def test_every_command_and_setting_is_documented():
    for name, command in get_command(cli).commands.items():
        for subcommand in getattr(command, "commands", [""]):
            assert f"`radiomap {name} {subcommand}".strip() in read_manual()
    for name in Settings.model_fields:
        assert f"`RADIOMAP_{name.upper()}`" in read_manual()


@pytest.mark.parametrize("path", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_relative_links_and_anchors_resolve(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in headings]
