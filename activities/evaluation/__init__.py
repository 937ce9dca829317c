from collections.abc import Callable
from typing import Any

from temporalio.client import Client

from activities.databases import Databases
from runtime.settings import Settings
from runtime.store import Store


def evaluation_activities(
    client: Client, settings: Settings, store: Store, databases: Databases
) -> list[Callable[..., Any]]:
    return []
