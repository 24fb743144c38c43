"""Clients run against a real daemon while things break, and checkers judge what they were told.

A write without a reply may have had either outcome. A failing history is saved, and the failure
says where. The kill, clock and cluster tests also work on tasks, and fail unless some were taken,
retried, finished and given up.

`make soak` runs the long forms, which need Linux and a hard limit of 12,000 descriptors.
`make soak ARGS='-k heap -s'` runs one part and prints its figures:

- kills: 200 SIGKILLs under load, and during reaping, import, backup and indexing, with
  `tcchat verify` after each.
- members: 60 SIGKILLs, each just after a revocation.
- exhaustion: a limit on file size, a full map, and no descriptors left.
- full_disk, power_cut: a small tmpfs or ext4 image that fills up, and eleven power cuts under
  load. They skip where mounting is not allowed.
- clock, damage: steps both ways under load, downtime, and damaged or newer stores.
- heap: under a 512 MB cap, 10,000 idle, dripping or waiting connections, thousands that send too
  much or never read, and a million callers, while another caller must be answered.
- openapi_fuzz: Schemathesis against both served documents.
- parser_fuzz, input_fuzz: Hypothesis on HTTP framing, compared with h11, and on queries, cursors
  and did:key.
- store_model, mcp_endpoint: 1,500 runs of the store beside its model, and 10,000 MCP requests.
"""
