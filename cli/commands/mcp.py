"""MCP over standard input and output."""

import click

from cli.options import Where, local_option, server_options


@click.command()
@server_options
@local_option
def mcp(where: Where) -> None:
    """Offer the configured connections to an MCP client over stdio."""
    from api.mcp.gateway import Gateway
    from api.mcp.server import build_server
    from cli.session import connect

    with connect(where, needs_model=True) as client:
        build_server(lambda _: Gateway(client.relocate(), client.token)).run("stdio")


COMMANDS: tuple[click.Command, ...] = (mcp,)
