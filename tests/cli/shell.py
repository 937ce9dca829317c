"""Runs `dbsleuth` as a person does: as a process, on pipes or on a terminal."""

import contextlib
import json
import os
import pty
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from cli.local.children import DBSLEUTH

PATIENCE_S = 240
INVESTIGATE = ("--workflow", "investigation")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def run_id(self):
        return re.search(r"arun_\w+", self.out + self.err)[0]


class Running:
    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    def wait_for(self, words):
        wait_until(lambda: words in self._err.read_text() or self.process.poll() is not None)
        assert words in self._err.read_text()

    def finish(self):
        return Ran(self.process.wait(PATIENCE_S), self._out.read_bytes().decode(), self._err.read_text())


class Shell:
    def __init__(self, folder, variables, model):
        self.folder, self.variables, self.model = folder, variables, model
        self.data = Path(variables["DBSLEUTH_DATA_DIR"])
        self._processes = []

    def __call__(self, *arguments, typed="", **variables):
        return self.start(*arguments, typed=typed, **variables).finish()

    def start(self, *arguments, typed="", **variables):
        given, out, err = (self.folder / f"{len(self._processes)}.{name}" for name in ("in", "out", "err"))
        given.write_text(typed)
        with given.open() as stdin, out.open("w") as stdout, err.open("w") as stderr:
            return Running(self._spawn(arguments, variables, stdin, stdout, stderr), out, err)

    def on_terminal(self, *arguments, replies=(), **variables):
        """Every byte that reached the terminal. Each of `replies` is a prompt and the line that is typed at it."""
        (ours, theirs), replies = pty.openpty(), list(replies)
        keyboard, answered = theirs if replies else subprocess.DEVNULL, 0
        self._spawn(arguments, {"TERM": "xterm", "COLUMNS": "80"} | variables, keyboard, theirs, theirs)
        os.close(theirs)
        written = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(65_536):
                written += piece
                if replies and replies[0][0].encode() in written[answered:]:
                    os.write(ours, f"{replies.pop(0)[1]}\n".encode())
                    answered = len(written)
        return written.decode()

    def question(self, *steps):
        return f"What is there? {self.model.play(*steps).marker}"

    def processes(self):
        """Whatever is still running from this shell's folder or its data folder."""
        found, folders = psutil.process_iter(["cwd", "status", "cmdline"]), (str(self.folder), str(self.data))
        return [p for p in found if p.info["cwd"] in folders and p.info["status"] != psutil.STATUS_ZOMBIE]

    def _spawn(self, arguments, variables, stdin, stdout, stderr):
        inherited = {name: value for name, value in os.environ.items() if "COLOR" not in name}
        process = subprocess.Popen(
            [*DBSLEUTH, *map(str, arguments)],
            env=inherited | self.variables | variables,
            cwd=self.folder,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()
