def test_register_stores_sheet_unless_dry_run(radiomap, sqlite_server, tmp_path):
    (tmp_path / "pumps.csv").write_text("serial,type\n007,pump\n")
    command = ("register", "pumps.csv", "--site", sqlite_server.create_site())
    assert "--device-column HEADER" in radiomap(*command, status=1).stderr
    command += ("--device-column", "serial")
    assert "Would register 1 new device;" in radiomap(*command, "--dry-run").stdout
    assert "Registered 1 new device;" in radiomap(*command).stdout
