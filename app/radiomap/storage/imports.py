"""Queries on the file names of imports. A name is stored as long as its import has scans."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, exists, insert, select

from radiomap.storage.tables import imports, scans


def get_file_names(connection: Connection, site_id: int) -> dict[str, str]:
    """Map the id of each import that has a file name to that name."""
    query = select(imports.c.id, imports.c.file_name).where(imports.c.site_id == site_id)
    return dict(connection.execute(query.order_by(imports.c.id)).all())


def insert_file_names(connection: Connection, site_id: int, file_names: Mapping[str, str]) -> None:
    """Store `file_names` by import id. An import that has a name keeps it."""
    stored_names = get_file_names(connection, site_id)
    rows = [
        {"site_id": site_id, "id": import_id, "file_name": file_name}
        for import_id, file_name in file_names.items()
        if import_id not in stored_names
    ]
    if rows:
        connection.execute(insert(imports), rows)


def delete_unused_file_names(connection: Connection, site_id: int) -> None:
    """Delete the names of the imports that have no scans."""
    is_used = exists().where(scans.c.site_id == site_id, scans.c.import_id == imports.c.id)
    connection.execute(delete(imports).where(imports.c.site_id == site_id, ~is_used))
