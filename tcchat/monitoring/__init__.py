"""How the daemon reports on itself: to Prometheus, to systemd and to the journal."""
