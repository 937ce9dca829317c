"""Everything a route or an MCP tool works with."""

from dataclasses import dataclass

from temporalio.client import Client

from api.auth import Authenticator
from api.directory import DescribeUrl, Directory
from api.runs.calling import Calls
from api.runs.erasing import Eraser
from api.runs.evidence import Evidence
from api.runs.ledgers import Runs
from api.runs.sharing import Sharing
from api.runs.showing import Showing
from api.runs.starting import Starter
from api.runs.watching import Watchers
from api.throttle import Throttle
from runtime.connections import Connections
from runtime.policies import Overlap
from runtime.settings import Settings
from runtime.store import Store


@dataclass(frozen=True)
class Services:
    settings: Settings
    client: Client
    store: Store
    auth: Authenticator
    directory: Directory
    runs: Runs
    starter: Starter
    calls: Calls
    sharing: Sharing
    showing: Showing
    eraser: Eraser
    watchers: Watchers
    evidence: Evidence
    throttle: Throttle


def build_services(
    settings: Settings, client: Client, store: Store, describe: DescribeUrl, overlap: Overlap, local_token: str | None
) -> Services:
    directory = Directory(settings, Connections(settings, store.steps), describe, overlap)
    runs, throttle = Runs(client, settings, store), Throttle(settings.limits.runs_per_minute)
    sharing = Sharing(runs, store, directory)
    showing = Showing(runs, store, directory, sharing)
    starter = Starter(client, settings, store, runs, directory, throttle, showing, sharing)
    return Services(
        settings=settings,
        client=client,
        store=store,
        auth=Authenticator(settings, local_token, store.sessions),
        directory=directory,
        runs=runs,
        starter=starter,
        calls=Calls(settings, store, runs, starter, directory, showing),
        sharing=sharing,
        showing=showing,
        eraser=Eraser(client, settings, store, runs),
        watchers=Watchers(client, runs, store.steps, showing, sharing),
        evidence=Evidence(runs, store.steps, settings.retention.history * 1000),
        throttle=throttle,
    )
