"""The file names of imports."""

import io
import zipfile
from contextlib import closing

from sqlalchemy import select

from radiomap.domain.limits import MAX_LABEL_LENGTH
from radiomap.storage.database import Database
from radiomap.storage.tables import metadata
from tests.support.sites import SiteClient, assert_status


def import_sheet(site, x, **query):
    return assert_status(site.post("/imports", content=f"x,y,AP1\n{x},0,-50\n{x},1,-60\n", **query), 201)


def list_file_names(site):
    return [entry["file_name"] for entry in assert_status(site.get("/imports"))["imports"]]


def list_archive_members(site):
    return zipfile.ZipFile(io.BytesIO(site.get("/export", format="site").content)).namelist()


def test_file_name_is_optional_and_never_fails_an_import(empty_site):
    import_sheet(empty_site, 1, file_name="Küche.csv")
    import_sheet(empty_site, 1, file_name="duplicate.csv")
    import_sheet(empty_site, 2)
    import_sheet(empty_site, 3, file_name="\0" + "a" * 300)
    assert list_file_names(empty_site) == ["?" + "a" * (MAX_LABEL_LENGTH - 1), None, "Küche.csv"]


def test_file_name_is_deleted_with_the_last_scan_of_its_import(empty_site):
    import_sheet(empty_site, 1, file_name="a.csv")
    assert_status(empty_site.delete("/scans", y=0))
    assert list_file_names(empty_site) == ["a.csv"]
    assert "imports.json" in list_archive_members(empty_site)
    assert_status(empty_site.delete("/scans", y=1))
    assert "imports.json" not in list_archive_members(empty_site)


def test_file_names_survive_a_site_archive(server, empty_site):
    import_sheet(empty_site, 1, file_name="a.csv")
    archive, copy = empty_site.get("/export", format="site").content, SiteClient.create(server, ())
    import_sheet(copy, 2, file_name="b.csv")
    assert_status(copy.post("/imports", content=archive, file_name="site.zip"), 201)
    assert list_file_names(copy) == ["b.csv", "a.csv"]
    assert_status(copy.post("/imports", content=archive, replace=True), 201)
    assert list_file_names(copy) == ["a.csv"]


def test_archive_with_a_file_name_that_normalization_lengthens_is_restored(server, empty_site):
    import_sheet(empty_site, 1, file_name="\N{DEVANAGARI LETTER QA}" * MAX_LABEL_LENGTH)
    archive, copy = empty_site.get("/export", format="site").content, SiteClient.create(server, ())
    assert_status(copy.post("/imports", content=archive), 201)
    assert list_file_names(copy) == list_file_names(empty_site)


def test_no_table_keeps_the_file_name_of_a_deleted_import_or_site(server, empty_site):
    def find_stored_names():
        with closing(Database(server.database_url)) as database, database.read() as connection:
            dump = repr([connection.execute(select(table)).all() for table in metadata.sorted_tables])
        return [name for name in ("east-ward.csv", "west-ward.csv") if name in dump]

    import_id = import_sheet(empty_site, 1, file_name="east-ward.csv")["import_id"]
    import_sheet(empty_site, 2, file_name="west-ward.csv")
    assert_status(empty_site.delete("/scans", import_id=import_id))
    assert find_stored_names() == ["west-ward.csv"]
    assert_status(empty_site.delete(""), 204)
    assert find_stored_names() == []
