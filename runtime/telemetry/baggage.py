"""What travels in a Temporal header from a request to its workflow, and on to each activity."""

import json
from collections.abc import Mapping

from temporalio.api.common.v1 import Payload

_HEADER = "dbsleuth"

Headers = Mapping[str, Payload]


def with_baggage(headers: Headers, baggage: Mapping[str, str]) -> Headers:
    return {**headers, _HEADER: Payload(metadata={"encoding": b"json/plain"}, data=json.dumps(baggage).encode())}


def baggage_in(headers: Headers) -> dict[str, str]:
    try:
        return dict(json.loads(headers[_HEADER].data))
    except (KeyError, ValueError):  # a run goes on without it
        return {}
