"""Settings of Python itself that make a process quicker to start, and surer to end."""

import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator

_GC_THRESHOLDS = (30_000, 3, 3)
_RAISED_BY = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}


def start_lightly() -> None:
    """Call it before the heavy imports."""
    # By default the collector runs after every 700 new objects, which takes a quarter of the time of our imports.
    gc.set_threshold(*_GC_THRESHOLDS)
    atexit.register(gc.freeze)  # or Python would search every object for garbage as it exits
    # pydantic would read every installed package's metadata to look for plugins, which would then see our records.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"


def repeat_lost_signals() -> None:
    """Python drops what a signal's handler raises inside a finaliser or a fork hook, so the signal is sent again."""
    report = sys.unraisablehook

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        if (number := _RAISED_BY.get(lost.exc_type)) is None:
            report(lost)
            return
        # From another thread and a little later, or it would be raised in this hook and dropped again.
        later = threading.Timer(0.05, os.kill, (os.getpid(), number))
        later.daemon = True
        later.start()

    sys.unraisablehook = repeat


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """What imports make is never garbage, so the collector is kept from searching it, now and later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def hiding(*packages: str) -> Iterator[None]:
    """Makes those that are not yet imported look absent, to a library that would import them for a feature we lack.

    Every thread sees them so, so use it only while a process starts.
    """
    hidden = [name for name in packages if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None is Python's mark for "cannot be found"
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
