from prometheus_client.parser import text_string_to_metric_families

from tests.cli.operating import operate
from tests.support.client import until
from tests.support.keys import Key


async def scrape(server):
    text = (await server.metrics.get("/metrics")).text
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    return text, {(each.name, *sorted(each.labels.values())): each.value for each in samples}


async def test_requests_are_counted_by_route_and_status(serve):
    server = serve(metrics_listen=0, feed_listen=0)
    await server.get("/r/lobby/say/a/hello")
    await server.get("/r/lobby")
    await server.get("/r/other")
    await server.get("/r/BAD")
    await server.get("/nowhere")
    await server.feed.get("/health")

    _, values = await scrape(server)

    assert values["tcchat_requests_total", "/r/<room>", "200", "GET", "chat"] == 2
    assert values["tcchat_requests_total", "/r/<room>", "400", "GET", "chat"] == 1
    assert values["tcchat_requests_total", "-", "-", "404", "chat"] == 1
    assert values["tcchat_requests_total", "/health", "200", "GET", "feed"] == 1
    assert values["tcchat_request_seconds_count", "/r/<room>", "GET", "chat"] == 3
    assert values["tcchat_batch_commands_sum", "chat"] >= 1
    assert values["tcchat_commit_seconds_sum", "chat"] > 0
    assert values["tcchat_queued_commands", "chat"] == 0
    assert values["tcchat_store_writable", "feed"] == 1
    size = (server.root / "chat" / "data.mdb").stat().st_size
    assert values["tcchat_store_file_bytes", "chat"] == size
    assert values["tcchat_disk_bytes",] > size
    assert values["tcchat_rooms",] == 2


async def test_a_wait_shows_as_a_waiter_and_then_as_latency(serve):
    server = serve(metrics_listen=0)
    poll = server.get("/r/lobby?since=0&wait=4")
    await server.parked(1)
    assert (await scrape(server))[1]["tcchat_waiters",] == 1

    await server.advance(4)
    await poll

    _, values = await scrape(server)
    assert values["tcchat_waiters",] == 0
    assert values["tcchat_request_seconds_sum", "/r/<room>", "GET", "chat"] == 4


async def test_reaping_shows_as_lag_and_then_as_a_count(serve):
    server = serve(metrics_listen=0, stillborn_seconds=10, reap_seconds=60)
    await server.get("/r/p-lonely/say/a/hello")
    await server.advance(30)
    assert (await scrape(server))[1]["tcchat_reaper_lag_seconds",] == 20

    await server.advance(30)
    await server.get("/kv/queued/behind/set/the-reaper")

    _, values = await scrape(server)
    assert values["tcchat_reaper_lag_seconds",] == 0
    assert values["tcchat_reaped_rooms_total", "stillborn"] == 1


async def test_bridge_lag_and_deliveries(serve):
    feed = serve(feed_listen=0).feed
    server = serve(metrics_listen=0, bridge_url=feed.url, bridge_rooms="lobby")
    await server.get("/r/lobby/say/a/hello")
    status = server.daemon.bridge.status
    await until(lambda: status().delivered and not status().lag_messages)

    _, values = await scrape(server)

    assert values["tcchat_bridge_delivered_total",] == 1
    assert values["tcchat_bridge_lag_messages",] == 0


async def test_no_name_key_or_address_is_exposed(serve):
    server, key = serve(metrics_listen=0), Key(1)
    await server.get(key.say("p-secret", 1, "hello"))
    await server.get("/kv/secret/secret/set/secret")
    await server.get("/secret")

    text, _ = await scrape(server)

    assert "say-signed" in text
    assert not [each for each in ("secret", key.did[-8:], "127.0.0.1") if each in text]


async def test_metrics_are_only_on_their_own_listener(serve):
    server = serve(metrics_listen=0)
    assert (await server.get("/metrics")).status == 404
    assert "GET /metrics" in (await server.metrics.get("/")).text


async def test_pending_bytes_show_against_their_bounds_here_and_in_status(serve):
    server = serve(metrics_listen=0, max_room_bytes_total=4_000_000)
    await server.get("/r/lobby/say/ada/a%20task?to=bob")
    await server.get("/r/lobby/say/ada/some%20longer%20mail?to=bob&act=fyi")
    task, mail = map(len, (await server.get("/r/lobby/export")).body.splitlines(keepends=True))

    _, values = await scrape(server)
    status = await operate(server, True, "status")
    for kind, label, used, cap in (
        ("task", "open task", task, 2_000_000),
        ("mail", "unread mail", mail, 1_000_000),
    ):
        name = f"tcchat_pending_{kind}_bytes"
        assert (values[name,], values[f"{name}_cap",]) == (used, cap)
        assert f"{label + ' bytes':18}{used} of {cap:,}" in status
