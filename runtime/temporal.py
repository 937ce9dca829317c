"""The Temporal client, set up by the SDK's usual variables."""

import logging
from collections.abc import Mapping
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.namespace.v1 import NamespaceConfig
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest, UpdateNamespaceRequest
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig

from runtime.clock import now_ms
from runtime.errors import SetupError
from runtime.logs import log
from runtime.settings import Settings

RPC_TIMEOUT = timedelta(seconds=3)
_POLL_RENEWED_MS = 75_000


async def connect(settings: Settings, variables: Mapping[str, str], *, lazy: bool = False) -> Client:
    """Raises `RuntimeError` while Temporal is unreachable, unless `lazy` puts that off until the first call."""
    names_a_profile = "TEMPORAL_PROFILE" in variables or "TEMPORAL_CONFIG_FILE" in variables
    options = ClientConfig.load_client_connect_config(disable_file=not names_a_profile, override_env_vars=variables)
    if not options.get("target_host"):
        raise SetupError("No Temporal is named; set TEMPORAL_ADDRESS, or use `dbsleuth serve`, which brings its own.")
    return await Client.connect(**options, data_converter=pydantic_data_converter, lazy=lazy)


async def keep_histories(client: Client, settings: Settings, *, is_ours: bool) -> None:
    """Temporal keeps a finished run for a day by default, and raising that later does not save it."""
    service, wanted = client.workflow_service, settings.retention.history
    if is_ours:
        config = NamespaceConfig()
        config.workflow_execution_retention_ttl.FromSeconds(max(wanted, 3_600))
        await service.update_namespace(
            UpdateNamespaceRequest(namespace=client.namespace, config=config), timeout=RPC_TIMEOUT
        )
        return
    described = await service.describe_namespace(
        DescribeNamespaceRequest(namespace=client.namespace), timeout=RPC_TIMEOUT
    )
    if (kept := described.config.workflow_execution_retention_ttl.seconds) < wanted:
        message = "the Temporal namespace keeps runs for less than retention.history; raise its retention"
        log(logging.WARNING, message, namespace=client.namespace, kept_seconds=kept, wanted_seconds=wanted)


async def has_worker(client: Client, settings: Settings) -> bool:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=settings.temporal.task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    described = await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
    return any(now_ms() - poller.last_access_time.ToMilliseconds() < _POLL_RENEWED_MS for poller in described.pollers)
