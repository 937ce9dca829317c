"""How a request is turned down."""

import contextlib
from collections.abc import Iterator, Mapping

from temporalio.service import RPCError, RPCStatusCode


class ApiError(Exception):
    def __init__(self, status: int, error: str, headers: Mapping[str, str] | None = None, **details: object) -> None:
        super().__init__(error)
        self.status, self.headers, self.body = status, dict(headers or {}), {"error": error, **details}


def no_such_run() -> ApiError:
    """One answer for an unknown id, a malformed one and someone else's, so that ids cannot be probed."""
    return ApiError(404, "There is no such run.")


def unavailable(what: str) -> ApiError:
    return ApiError(503, f"{what} Try again shortly; no run is lost.", {"Retry-After": "2"})


@contextlib.contextmanager
def reaching_temporal() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND and "amespace" not in error.message:
            raise no_such_run() from None
        raise unavailable("Temporal is not answering.") from None
    except RuntimeError:  # a client that has never connected
        raise unavailable("Temporal is not answering.") from None
