"""The HTTP facade: routes, authentication, the stream, MCP and the web page."""
