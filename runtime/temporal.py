"""The Temporal client, set up by the SDK's usual variables."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

from temporalio.api.enums.v1 import IndexedValueType, TaskQueueType
from temporalio.api.namespace.v1 import NamespaceConfig
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DescribeNamespaceRequest,
    DescribeNamespaceResponse,
    DescribeTaskQueueRequest,
    UpdateNamespaceRequest,
)
from temporalio.client import Client, Interceptor
from temporalio.common import HeaderCodecBehavior
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DefaultFailureConverterWithEncodedAttributes
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from runtime.clock import now_ms
from runtime.codec import SealingCodec
from runtime.errors import SetupError
from runtime.logs import log
from runtime.settings import Settings
from runtime.store.sealing import sealer_for

RPC_TIMEOUT = timedelta(seconds=3)
_SHORTEST_RETENTION_S = 3_600
_POLL_RENEWED_MS = 75_000
_REFUSED = (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED)


async def connect(settings: Settings, variables: Mapping[str, str], *, lazy: bool = False) -> Client:
    """Raises `RuntimeError` while Temporal is unreachable, unless `lazy` puts that off until the first call."""
    names_a_profile = "TEMPORAL_PROFILE" in variables or "TEMPORAL_CONFIG_FILE" in variables
    try:
        options = ClientConfig.load_client_connect_config(disable_file=not names_a_profile, override_env_vars=variables)
    except (RuntimeError, OSError, ValueError):  # a parser's message can quote the line that holds the API key
        raise SetupError(
            "Temporal's settings cannot be loaded; check TEMPORAL_PROFILE, TEMPORAL_CONFIG_FILE and TEMPORAL_TLS_*."
        ) from None
    if not options.get("target_host"):
        raise SetupError("No Temporal is named; set TEMPORAL_ADDRESS, or use `dbsleuth serve`, which brings its own.")
    converter = pydantic_data_converter
    if settings.temporal.codec != "off":
        codec = SealingCodec(sealer_for(settings), encodes=settings.temporal.codec == "on")
        failures = DefaultFailureConverterWithEncodedAttributes
        converter = replace(converter, payload_codec=codec, failure_converter_class=failures)
    interceptors: list[Interceptor] = []
    if settings.telemetry.otlp_url:
        from runtime.telemetry.traces import TracedStarts

        interceptors.append(TracedStarts())
    return await Client.connect(
        **options,
        data_converter=converter,
        header_codec_behavior=HeaderCodecBehavior.CODEC,
        interceptors=interceptors,
        runtime=_runtime(),
        lazy=lazy,
    )


@cache
def _runtime() -> Runtime:
    """The SDK's core logs through ours, without its fields, which quote failures."""
    forwarding = LogForwardingConfig(
        logging.getLogger("temporalio.core"),
        append_target_to_name=False,
        prepend_target_on_message=False,
        append_log_fields_to_message=False,
    )
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding)))


async def describe_namespace(client: Client) -> DescribeNamespaceResponse:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    return await client.workflow_service.describe_namespace(request, timeout=RPC_TIMEOUT)


def refusal_of(error: RPCError | RuntimeError, namespace: str) -> SetupError | None:
    """What is wrong with our settings, where Temporal did answer."""
    status = error.status if isinstance(error, RPCError) else None
    if status == RPCStatusCode.NOT_FOUND:
        return SetupError(f'Temporal has no namespace "{namespace}"; create it, or correct TEMPORAL_NAMESPACE.')
    is_denied = status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)
    if is_denied or re.search("Unauthenticated|PermissionDenied", str(error)):
        return SetupError("Temporal refused these credentials; check TEMPORAL_API_KEY and TEMPORAL_NAMESPACE.")
    return None


async def keep_histories(client: Client, settings: Settings, *, is_ours: bool) -> bool:
    """Sets our own namespace's retention, or warns of another's, and returns whether it changed.

    A later raise does not save finished runs.
    """
    wanted = settings.retention.history
    kept = (await describe_namespace(client)).config.workflow_execution_retention_ttl.seconds
    if is_ours and kept != max(wanted, _SHORTEST_RETENTION_S):
        config = NamespaceConfig()
        config.workflow_execution_retention_ttl.FromSeconds(max(wanted, _SHORTEST_RETENTION_S))
        request = UpdateNamespaceRequest(namespace=client.namespace, config=config)
        await client.workflow_service.update_namespace(request, timeout=RPC_TIMEOUT)
        return True
    if not is_ours and kept < wanted:
        message = "the Temporal namespace keeps runs for less than retention.history; raise its retention"
        log(logging.WARNING, message, namespace=client.namespace, kept_seconds=kept, wanted_seconds=wanted)
    return False


async def can_search_by(client: Client, names: Sequence[str]) -> bool:
    """Asked with a search, which any login may make, and which fails until the server's cache knows a new name."""
    try:
        await client.count_workflows(" AND ".join(f"{name} = '-'" for name in names), rpc_timeout=RPC_TIMEOUT)
    except RPCError as error:
        if error.status in _REFUSED:
            return False
        raise
    return True


async def register_search_attributes(client: Client, names: Sequence[str]) -> None:
    """Raises `RPCError` where the namespace does not let us."""
    listing = ListSearchAttributesRequest(namespace=client.namespace)
    known = (await client.operator_service.list_search_attributes(listing, timeout=RPC_TIMEOUT)).custom_attributes
    if missing := {name: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD for name in names if name not in known}:
        request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=missing)
        await client.operator_service.add_search_attributes(request, timeout=RPC_TIMEOUT)


async def has_worker(client: Client, settings: Settings) -> bool:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=settings.temporal.task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    described = await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
    return any(now_ms() - poller.last_access_time.ToMilliseconds() < _POLL_RENEWED_MS for poller in described.pollers)
