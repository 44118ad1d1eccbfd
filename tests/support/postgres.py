"""A temporary PostgreSQL cluster on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support.programs import find_free_port, require_program
from tests.support.server import wait_until

# PostgreSQL refuses to run as root.
_USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


class PostgresServer:
    def __init__(self):
        debian_directories = tuple(sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        self.bin_directory = (
            Path(require_program("initdb", extra_directories=debian_directories)).resolve().parent
        )
        self.port = find_free_port()
        self._directory = Path(tempfile.mkdtemp(prefix="radiomap-postgres-"))
        if _USER:
            shutil.chown(self._directory, _USER)
        self._run_program("initdb", "-U", "radiomap", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def _run_program(self, program, *arguments, check=True):
        command = [self.bin_directory / program, "-D", self._directory / "data", *arguments]
        subprocess.run(command, user=_USER, cwd=self._directory, check=check, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._directory} -c max_connections=300"
        self._run_program("pg_ctl", "start", "-w", "-l", self._directory / "log", "-o", options)

    def stop(self):
        self._run_program("pg_ctl", "stop", "-w", "-m", "immediate", check=False)

    @contextmanager
    def suspend_processes(self):
        """Suspend the server's processes with SIGSTOP, which leaves their sockets open."""
        postmaster_pid = (self._directory / "data/postmaster.pid").read_text().split()[0]
        suspended_pids = [postmaster_pid]
        os.kill(int(postmaster_pid), signal.SIGSTOP)
        try:
            suspended_pids += subprocess.check_output(
                [require_program("pgrep"), "-P", postmaster_pid], text=True
            ).split()
            for pid in suspended_pids[1:]:
                os.kill(int(pid), signal.SIGSTOP)
            yield
        finally:
            for pid in reversed(suspended_pids):
                os.kill(int(pid), signal.SIGCONT)

    @contextmanager
    def start_pgbouncer(self, url):
        """Run PgBouncer in transaction pooling mode, and yield the pooled equivalent of `url`."""
        program, port = require_program("pgbouncer", extra_directories=(Path("/usr/sbin"),)), find_free_port()
        config_path = self._directory / f"pgbouncer-{port}.ini"
        config_path.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=radiomap\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        pooled_url = url.replace(f":{self.port}/", f":{port}/")

        def accepts_connections():
            with suppress(psycopg.OperationalError), psycopg.connect(pooled_url):
                return True

        with subprocess.Popen([program, "-q", config_path], user=_USER, cwd=self._directory) as pooler:
            try:
                wait_until(accepts_connections)
                yield pooled_url
            finally:
                pooler.kill()

    def get_database_url(self, database):
        return f"postgresql://radiomap@127.0.0.1:{self.port}/{database}"

    def create_database(self, encoding="UTF8"):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.get_database_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        return self.get_database_url(name)

    def destroy_cluster(self):
        self.stop()
        shutil.rmtree(self._directory)
