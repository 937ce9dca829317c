"""Finds the programs dbsleuth runs: on PATH, else as a pinned conda-forge build in the user's cache folder."""

import asyncio
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from platformdirs import user_cache_path

from runtime.errors import SetupError


def cache_folder() -> Path:
    return user_cache_path("dbsleuth")


def find_program(name: str, *specs: str) -> Path:
    """`name` from PATH, else from the conda-forge packages `specs`."""
    return Path(found) if (found := shutil.which(name)) else fetch_packages(*specs) / "bin" / name


def fetch_packages(*specs: str, into: Path | None = None) -> Path:
    """Installs the packages once, with a progress bar, and returns their prefix."""
    prefix = (into or cache_folder() / "programs") / re.sub(r"[^\w.]+", "-", specs[0]).strip("-")
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    from filelock import FileLock

    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not complete.exists():
            print(f"Fetching {specs[0]} from conda-forge into {prefix} (once).", file=sys.stderr, flush=True)
            try:
                with ThreadPoolExecutor(1) as thread:  # the caller may already be running an event loop
                    thread.submit(asyncio.run, _install(specs, prefix)).result()
            except Exception as error:
                raise SetupError(
                    f"{specs[0]} could not be fetched from conda-forge ({str(error).splitlines()[0]}); "
                    "check the network, or install it yourself and put it on PATH."
                ) from error
            complete.touch()
    return prefix


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=True, execute_link_scripts=False)
