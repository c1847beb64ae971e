"""Questions and their answers as JSON. Commands, the HTTP API and the MCP server all give these."""
