"""What callers can do, written once for the GET lane, the POST lane and MCP."""
