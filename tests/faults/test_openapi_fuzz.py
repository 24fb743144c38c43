"""Schemathesis, against each served OpenAPI document: no 5xx, and no reply outside its schema."""

import os
import re

import pytest

from tests.faults.support import Program, scaled
from tests.faults.workload import Workload

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


@pytest.mark.parametrize("service", ["chat", "feed"])
async def test_generated_requests_get_documented_replies(spawn, tmp_path, service):
    daemon = await spawn(feed_listen=0, max_wait=0.01)
    workload = Workload([daemon])
    async with workload.running():
        await workload.progress(50)
    client = getattr(daemon, service)
    document = await client.get("/openapi.json")
    # Every request must stay with this daemon.
    assert [server["url"] for server in document.json()["servers"]] == [client.url]
    assert not re.search(r'"\$ref":\s*"[^#]', document.text)

    with Program(
        "schemathesis",
        "run",
        f"{client.url}/openapi.json",
        f"--url={client.url}",
        f"--checks={','.join(CHECKS)}",
        f"--phases={scaled('examples,fuzzing', 'examples,coverage,fuzzing,stateful')}",
        f"--max-examples={scaled(5, 200)}",
        "--seed=1",
        "--generation-database=none",
        "--suppress-health-check=all",
        "--request-timeout=30",
        "--no-color",
        cwd=tmp_path,
        env={**os.environ, "NO_PROXY": "*", "no_proxy": "*"},
    ) as schemathesis:
        status, output = await schemathesis.result(seconds=1800)
    assert status == 0, output
    assert "Traceback" not in daemon.log
    print(re.search(r"[1-9]\d* generated.*", output)[0])
