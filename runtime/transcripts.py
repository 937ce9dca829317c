"""What a run sent to its model, and what the provider said when it refused, as kept in the step store."""

import time
import uuid
from typing import Any

from runtime.store.steps import StepStore

SENT = "model/sent/"
"""A request, as its difference from the request `base`: `messages` follow that one's, and absent `tools` repeat its."""
WORDS = "model/words/"


def attempt_key(prefix: str, turn: int) -> str:
    """Sorts by turn and then by time, and differs between workers."""
    return f"{prefix}{turn:05d}/{time.time_ns():020d}{uuid.uuid4().hex[:6]}"


async def sent_requests(steps: StepStore, run_id: str) -> list[dict[str, Any]]:
    """Every request in order, failed ones too: turn, atMs, model, maxOutputTokens, messages, tools, responseFormat?"""
    requests: dict[str, dict[str, Any]] = {}
    for key, record in (await steps.starting_with(run_id, SENT)).items():
        base = requests.get(record.pop("base", ""), {"messages": [], "tools": []})
        requests[key] = {"tools": base["tools"], **record, "messages": base["messages"] + record["messages"]}
    return list(requests.values())


async def provider_words(steps: StepStore, run_id: str) -> list[str]:
    """The provider's own error text for each failed request, without the key. It is for admins only."""
    return [record["text"] for record in (await steps.starting_with(run_id, WORDS)).values()]
