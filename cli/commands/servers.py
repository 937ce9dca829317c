"""The commands that keep running."""

from pathlib import Path

import click

from cli.options import Where, complete_database, config_option, local_option, privileged_option, say, server_options

_host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
_port_option = click.option("--port", type=click.IntRange(0, 65535), default=8420, show_default=True)


@click.command()
@config_option
@_host_option
@_port_option
@click.option("--on-demand", is_flag=True, hidden=True)
def serve(config: Path | None, host: str, port: int, on_demand: bool) -> None:
    """Run the web page, the API, a worker and Temporal."""
    from cli.local import stack
    from cli.local.engines import with_store_url
    from cli.local.standby import wait_until_needed
    from runtime.configuration import configuration_file, environment, load_settings
    from runtime.logs import configure_logs

    warm_model = on_demand and wait_until_needed()
    configure_logs()
    settings = with_store_url(load_settings(config))
    if on_demand:
        stack.serve_on_demand(settings, host, port, say, warm_model=warm_model)
    else:
        stack.serve(settings, configuration_file(config, environment()), host, port, say)


@click.command()
@config_option
@_host_option
@_port_option
def api(config: Path | None, host: str, port: int) -> None:
    """Run only the API, on the Temporal at TEMPORAL_ADDRESS."""
    import asyncio

    from cli.local.data_folder import DataFolder
    from cli.local.engines import with_store_url
    from cli.local.stack import listen, url_of
    from runtime.configuration import environment, load_settings
    from runtime.files import prepare_data_folder
    from runtime.interpreter import importing
    from runtime.logs import configure_logs

    with importing():
        from cli.local.api_server import run_api

    configure_logs()
    settings, token = with_store_url(load_settings(config)), None
    with listen(host, port, settings) as listener:
        if not settings.has_users:
            say(f"The API is at {url_of(listener)}")
            prepare_data_folder(settings.data_dir)
            token = DataFolder(settings.data_dir).token()
            say(f"No users are configured, so sign in with this admin token: {token}")
        asyncio.run(run_api(settings, environment(), listener, token))


@click.command()
@config_option
@click.option("--task-queue", "queues", multiple=True, help="Serve only this task queue. May be repeated.")
def worker(config: Path | None, queues: tuple[str, ...]) -> None:
    """Run only a worker, on the Temporal at TEMPORAL_ADDRESS."""
    import asyncio
    import contextlib

    from cli.local.engines import with_store_url
    from runtime.configuration import environment, load_settings
    from runtime.interpreter import importing
    from runtime.logs import configure_logs

    with importing():
        from worker import run_worker

    configure_logs()
    settings = with_store_url(load_settings(config))
    temporal = settings.temporal.model_copy(update={"worker_queues": queues or settings.temporal.worker_queues})
    settings = settings.model_copy(update={"temporal": temporal})
    takes_turns = not temporal.worker_queues or temporal.task_queue in temporal.worker_queues
    with contextlib.ExitStack() as stack:
        if takes_turns and settings.llm.provider == "local" and not settings.llm.api_url:
            from cli.local.model import local_model

            settings = settings.model_copy(update={"llm": stack.enter_context(local_model(settings.llm, say))})
        asyncio.run(run_worker(settings, environment()))


@click.command()
@click.argument("databases", nargs=-1, metavar="[DATABASE]...", shell_complete=complete_database)
@privileged_option
@server_options
@local_option
def mcp(where: Where, databases: tuple[str, ...], allow_privileged: bool) -> None:
    """Give an editor's agent a database, over MCP. It needs no model.

    DATABASE is a configured id, a URL or the path of a file. With none, it offers every configured connection.

    \b
      claude mcp add dbsleuth -- dbsleuth mcp postgresql://reader@localhost/shop
    """
    from cli.editor import serve_stdio

    if allow_privileged and not databases:
        raise click.UsageError("--allow-privileged is for a DATABASE; name one.")
    serve_stdio(where, databases, allow_privileged=allow_privileged)
