"""Run the `radiomap` command in a fork of a process that has already imported it.

The imports take four seconds of CPU time, and the tests start a hundred servers.
"""

import multiprocessing
import os
import subprocess
import sys
from multiprocessing.context import ForkServerProcess

from radiomap.cli.main import run

multiprocessing.set_forkserver_preload(["tests.support.preloaded"])


def _run_command(arguments, variables, working_directory, log_path):
    os.setsid()
    os.chdir(working_directory)
    os.environ.clear()
    os.environ.update(variables)
    with log_path.open("a") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    sys.argv[:] = ["radiomap", *arguments]
    run()


class ForkedProcess(ForkServerProcess):
    """A process in its own session, with the methods of `subprocess.Popen` that the tests call."""

    def __init__(self, arguments, variables, working_directory, log_path):
        super().__init__(target=_run_command, args=(arguments, variables, working_directory, log_path))
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired("radiomap", timeout)
        return self.exitcode

    def send_signal(self, signal_number):
        os.kill(self.pid, signal_number)
