"""The producer and worker processes."""

import signal
import subprocess

from journal import Event, Journal


class Failure(Exception):
    """Ferry broke a promise in a way that ends the run."""


class Member:
    """One place in the crew. Each process that fills it adds to the same journal and log."""

    def __init__(self, folder, name, command, settings):
        self.name = name
        self.highest = -1  # of the numbers that it has had confirmed, or has run
        self._journal = Journal(folder / f"{name}.journal")
        self._log = folder / f"{name}.log"
        self._command = [str(word) for word in (*command, self._journal.path, *settings)]
        self._process = None

    def start(self):
        with self._log.open("a") as log:
            print("-- a new process", file=log, flush=True)
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def signal(self, number):
        self._process.send_signal(number)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def drain(self):
        self.signal(signal.SIGTERM)
        try:
            status = self._process.wait(timeout=60)
        except subprocess.TimeoutExpired:
            raise Failure(f"{self.name} ignored SIGTERM") from None
        self._process = None
        if status != 0:
            raise Failure(f"{self.name} did not drain cleanly: status {status}")

    def read(self):
        if self._process and self._process.poll() is not None:
            raise Failure(f"{self.name} ended by itself: status {self._process.returncode}")
        entries = self._journal.read()
        done = (entry.number for entry in entries if entry.event != Event.UNCONFIRMED)
        self.highest = max(self.highest, max(done, default=-1))
        return entries

    def end_of_log(self):
        lines = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        return "\n".join([f"{self.name}, which got to {self.highest}:", *lines[-12:]])
