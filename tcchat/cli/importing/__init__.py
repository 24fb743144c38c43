"""`tcchat import`: reads a technocore-chat data directory."""
