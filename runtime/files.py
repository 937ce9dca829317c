"""Files that hold a secret."""

import errno
import os
from pathlib import Path

from platformdirs import user_data_path

from runtime.errors import SetupError

ANNOUNCEMENT = "server.json"
"""The file in which a data folder's server gives its address."""


def default_data_folder() -> Path:
    return user_data_path("dbsleuth")


_OWN_FILES = ("*.lock", "steps.sqlite*", "temporal.sqlite*", "temporal.log", "server.log")


def prepare_data_folder(folder: Path) -> None:
    """A folder that we make is its owner's alone. One that exists keeps its mode, so each file is private too."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise SetupError(
            f"The data folder {folder} cannot be used ({error.strerror}); set DBSLEUTH_DATA_DIR to one of your own."
        ) from None
    for file in (file for pattern in _OWN_FILES for file in folder.glob(pattern)):
        if file.is_dir() or (not os.access(file, os.R_OK | os.W_OK) and file.exists()):
            raise SetupError(f"{file} is not a file that this user can write; change its owner or its permissions.")


def write_private(path: Path, text: str) -> None:
    """Readable by its owner alone, and either whole or absent after a crash."""
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600, exist_ok=False)
        with draft.open("w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise SetupError(
            f"{path} cannot be written ({error.strerror}); check its folder's free space and owner."
        ) from None
