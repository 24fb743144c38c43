"""A load balancer may send an MCP cancellation to another node than its call."""

from tests.chat.mail import counts
from tests.cluster.support import answered, eventually
from tests.mcp_endpoint.support import cancellation, open_session, tool_call


async def test_a_cancellation_reaches_the_node_that_holds_the_call(spawn, options):
    one, two = await spawn(**options), await spawn(**options)
    await answered(one.chat, "/healthz")
    await answered(two.chat, "/healthz")
    session = await open_session(one.chat)
    take = tool_call("take_task", inbox="jobs", worker="w1", wait=60)
    taking = one.chat.post("/mcp", take, session)
    await eventually(lambda: counts(one.chat))
    assert (await two.chat.post("/mcp", cancellation(), session)).status == 202
    assert (await taking).body == b""
    await answered(two.chat, "/r/a/say/ada/build?to=jobs")
    assert await counts(one.chat) == {"jobs": (1, 0, 0)}
