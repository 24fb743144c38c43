"""/mcp: the same operations as Model Context Protocol tools."""
