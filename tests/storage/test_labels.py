import sqlite3
from contextlib import closing

import psycopg

from tests.storage.test_releases import load_dump
from tests.support.server import ServerProcess
from tests.support.sites import SiteClient, assert_status


def test_migration_merges_labels_that_differ_only_in_case(database_url, tmp_path):
    load_dump("0.1.0", database_url)
    is_sqlite = database_url.startswith("sqlite")
    connect = sqlite3.connect if is_sqlite else psycopg.connect
    with closing(connect(database_url.removeprefix("sqlite:///"))) as connection:
        connection.execute("UPDATE scans SET room = 'KÜCHE' WHERE room = 'shed'")
        connection.commit()
    with ServerProcess(tmp_path, database_url) as server:
        site = SiteClient(server, "clinic")
        assert [scan["location"]["room"] for scan in site.list_scans(room="küche")] == ["Küche"] * 3
        assert site.get_details()["revision"] == 5
        sheet = b"room,wap5,wap6\nshed,-40,-50\nshed,-40,-50\n"
        assert assert_status(site.post("/imports", content=sheet), 201)["duplicates"] == 2
