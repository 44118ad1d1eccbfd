"""The `evaluate` command."""

import json

from PIL import Image


def test_evaluate_gives_same_report_for_file_and_stored_site(radiomap, survey_file, site):
    radiomap("import", survey_file, "--site", site)
    report = json.loads(radiomap("evaluate", survey_file, "--json", key="").stdout)
    assert report == json.loads(radiomap("evaluate", "--site", site, "--json").stdout)
    assert 0.5 < report["mean_error_m"] < 3
    assert f"{report['mean_error_m']:.2f} m" in radiomap("evaluate", "--site", site).stdout


def test_evaluate_accepts_test_file_and_saves_plot(radiomap, survey_file, tmp_path):
    assert (
        "test file" in radiomap("evaluate", survey_file, "--test", survey_file, "--plot", "errors.png").stdout
    )
    with Image.open(tmp_path / "errors.png") as plot:
        assert len(plot.getcolors(100_000)) > 10


def test_evaluate_prints_caveat_for_single_walk(radiomap, tmp_path):
    rows = [f"{x},0,{-40 - 2 * x},{-80 + 2 * x}" for x in range(20)]
    (tmp_path / "walk.csv").write_text("\n".join(["x,y,ap1,ap2", *rows]))
    assert "cannot test itself" in radiomap("evaluate", "walk.csv").stdout
