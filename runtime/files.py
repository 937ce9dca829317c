"""Files that hold a secret."""

import os
from pathlib import Path

from runtime.errors import SetupError


def prepare_data_folder(folder: Path) -> None:
    """Temporal writes a world-readable file here, so the folder is its owner's alone."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise SetupError(
            f"The data folder {folder} cannot be used ({error.strerror}); set DBSLEUTH_DATA_DIR to one of your own."
        ) from None


def write_private(path: Path, text: str) -> None:
    """Readable by its owner alone, and either whole or absent after a crash."""
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
