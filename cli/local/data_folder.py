"""How the commands on one machine find the server that holds their data folder."""

import contextlib
import fcntl
import hashlib
import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from runtime.errors import SetupError
from runtime.files import ANNOUNCEMENT, write_private
from runtime.settings import Settings


@dataclass(frozen=True)
class Announcement:
    url: str
    model: str
    """A digest of the model settings, so that no command is answered by a model it did not ask for."""
    on_demand: bool
    """Started by a command, and gone when no command needs it."""
    pid: int = 0


def model_digest(settings: Settings) -> str:
    llm = settings.llm
    secrets = [secret.get_secret_value() for secret in (llm.api_key, *(llm.headers or {}).values()) if secret]
    return hashlib.sha256("\n".join([llm.model_dump_json(), *secrets]).encode()).hexdigest()


class DataFolder:
    """Locks are `flock`s, which the kernel releases however their holder ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "server.log"
        """Where a server that was started on demand writes."""
        self._announcement = path / ANNOUNCEMENT

    @contextlib.contextmanager
    def _locked(self, name: str, how: int) -> Iterator[bool]:
        with (self.path / name).open("a") as file:
            try:
                fcntl.flock(file, how)
            except BlockingIOError:
                held = False
            else:
                held = True
            yield held

    @contextlib.contextmanager
    def serving(self) -> Iterator[bool]:
        """Yields whether this process got the lock that makes it the folder's one server."""
        with self._locked("server.lock", fcntl.LOCK_EX | fcntl.LOCK_NB) as held:
            if held:
                self.withdraw()
            try:
                yield held
            finally:
                if held:
                    self.withdraw()

    def is_served(self) -> bool:
        with self._locked("server.lock", fcntl.LOCK_SH | fcntl.LOCK_NB) as held:
            return not held

    def using(self) -> contextlib.AbstractContextManager[bool]:
        """Held by each command while it needs the server."""
        return self._locked("clients.lock", fcntl.LOCK_SH)

    def unused(self) -> contextlib.AbstractContextManager[bool]:
        """Yields whether no command is using the server. If so, none can start to until the block ends."""
        return self._locked("clients.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)

    def wanting(self) -> contextlib.AbstractContextManager[bool]:
        """Held by a command while it waits for an on-demand server to go."""
        return self._locked("wanted.lock", fcntl.LOCK_SH)

    def is_wanted(self) -> bool:
        with self._locked("wanted.lock", fcntl.LOCK_EX | fcntl.LOCK_NB) as held:
            return not held

    def starting(self) -> contextlib.AbstractContextManager[bool]:
        """Held by the one command that may start a server."""
        return self._locked("start.lock", fcntl.LOCK_EX)

    def announce(self, announcement: Announcement) -> None:
        write_private(self._announcement, json.dumps(asdict(announcement)))

    def withdraw(self) -> None:
        self._announcement.unlink(missing_ok=True)

    def announced(self) -> Announcement | None:
        try:
            return Announcement(**json.loads(self._announcement.read_text())) if self.is_served() else None
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError):
            raise SetupError(f"{self._announcement} is damaged or unreadable; restart `dbsleuth serve`.") from None

    def token(self) -> str:
        """The admin token. Anyone who can read this folder may use it."""
        file = self.path / "local.token"
        with self._locked("token.lock", fcntl.LOCK_EX):
            try:
                token = file.read_text("ascii").strip() if file.exists() else ""
            except (OSError, UnicodeDecodeError):
                token = " "
            if not token:
                write_private(file, token := secrets.token_urlsafe(32))
        if not re.fullmatch(r"[!-~]+", token):
            raise SetupError(f"{file} is damaged or unreadable; delete it to have a new token made.")
        return token
