import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.server import ADMIN_KEY, ServerProcess
from tests.support.sites import HOME_SURVEY, KITCHEN_SIGNALS, SiteClient, assert_status, format_signal_pairs

SCRIPTS_DIRECTORY = Path(sys.executable).parent
SNAPSHOT_PATH = Path(__file__).with_name("openapi.json")


def run_program(program, *arguments, working_directory):
    environment = os.environ | {
        "PATH": f"{SCRIPTS_DIRECTORY}{os.pathsep}{os.environ['PATH']}",
        "NO_PROXY": "127.0.0.1",
    }
    process = subprocess.run(
        [SCRIPTS_DIRECTORY / program, *arguments],
        cwd=working_directory,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr


def test_schema_equals_snapshot(sqlite_server):
    """RADIOMAP_TEST_UPDATE_SNAPSHOTS=1 rewrites the snapshot after an intended change."""
    schema = sqlite_server.admin_client.get("/openapi.json").json()
    del schema["info"]["version"]
    if os.environ.get("RADIOMAP_TEST_UPDATE_SNAPSHOTS"):
        SNAPSHOT_PATH.write_text(json.dumps(schema, indent=1, sort_keys=True) + "\n")
    assert schema == json.loads(SNAPSHOT_PATH.read_text())


def test_examples_sent_in_order_produce_a_fix(sqlite_server):
    site = SiteClient.create(sqlite_server, ())
    paths = sqlite_server.admin_client.get("/openapi.json").json()["paths"]

    def get_example(path, method):
        content = paths["/v1/sites/{site}" + path][method]["requestBody"]["content"]["application/json"]
        return content.get("example") or content["schema"]["examples"][0]

    assert_status(site.put("", get_example("", "put")))
    assert_status(site.post("/scans", get_example("/scans", "post")), 201)
    parameters = paths["/v1/sites/{site}/location"]["get"]["parameters"]
    signals = next(parameter["example"] for parameter in parameters if parameter["name"] == "signals")
    fixes = [
        assert_status(site.get("/location", signals=signals, settled=True)),
        assert_status(site.post("/location", get_example("/location", "post"))),
        *site.locate_batch(get_example("/locations", "post")["scans"]),
    ]
    assert [fix["room"] for fix in fixes] == ["kitchen"] * 3
    assert_status(site.post("/captures", get_example("/captures", "post")), 201)
    assert_status(site.patch("/scans", get_example("/scans", "patch"), room="kitchen"))


def test_generated_client_stores_and_locates_scans(sqlite_server, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_bytes(sqlite_server.admin_client.get("/openapi.json").content)
    # In its own environment, because it requires an older Typer than users get.
    generator = ("uv", "tool", "run", "--python", sys.executable, "openapi-python-client@0.29.1")
    run_program(
        *generator, "generate", "--path", "openapi.json", "--meta", "none", working_directory=tmp_path
    )
    monkeypatch.syspath_prepend(tmp_path)
    models = importlib.import_module("radiomap_client.models")
    client = sys.modules["radiomap_client"].AuthenticatedClient(
        sqlite_server.url, ADMIN_KEY, httpx_args={"trust_env": False}
    )

    def call_operation(operation, **arguments):
        return importlib.import_module(f"radiomap_client.api.{operation}").sync(
            "generated", client=client, **arguments
        )

    assert call_operation("sites.put_site", body=models.SiteChanges(name="Home")).name == "Home"
    assert (
        call_operation("locate.get_location", signals=format_signal_pairs(KITCHEN_SIGNALS)).reason
        == "empty_survey"
    )
    scan = models.SurveyScanFields.from_dict({"location": {"room": "kitchen"}, "signals": KITCHEN_SIGNALS})
    revision = call_operation("survey.post_scans", body=scan).revision
    query = models.QueryFields.from_dict({"signals": KITCHEN_SIGNALS, "device": "phone"})
    assert call_operation("locate.post_location", body=query, min_revision=revision).room == "kitchen"
    assert (
        call_operation("locate.post_locations", body=models.QueryBatch([query])).results[0].room == "kitchen"
    )
    assert call_operation("devices.get_device_location", device="phone").room == "kitchen"
    assert call_operation("survey.list_scans", room=["kitchen"]).total == 1
    assert call_operation("survey.list_scans", limit=0).code == "invalid_input"


def test_generated_requests_get_no_500_and_responses_match_schema(database_url, tmp_path):
    """RADIOMAP_TEST_EXAMPLES makes a longer run."""
    settings = f'[parameters]\n"path.site" = "demo"\n"path.key" = "{ADMIN_KEY}"'
    (tmp_path / "schemathesis.toml").write_text(settings)
    with ServerProcess(tmp_path, database_url) as server:
        site = SiteClient(server, "demo")
        assert_status(site.put(), 201)
        site.store_scans(*HOME_SURVEY)
        run_program(
            *(
                "schemathesis",
                "run",
                f"{server.url}/openapi.json",
                "--header",
                f"Authorization: Bearer {ADMIN_KEY}",
            ),
            *("--checks", "not_a_server_error,status_code_conformance,content_type_conformance"),
            *("--checks", "response_schema_conformance", "--phases", "examples,fuzzing"),
            *("--max-examples", os.environ.get("RADIOMAP_TEST_EXAMPLES", "8"), "--seed", "1"),
            *("--generation-database", "none", "--suppress-health-check", "all"),
            # Streams never end, and deleting the site would leave the other routes without data.
            *("--exclude-operation-id", "stream_devices", "--exclude-operation-id", "delete_site"),
            *("--exclude-operation-id", "stream_events"),
            # A generated URL would be resolved and requested.
            *("--exclude-operation-id", "create_webhook"),
            working_directory=tmp_path,
        )
