"""A disk whose every sync takes 5 ms longer, by way of strace's fault injection."""

from concurrent.futures import ThreadPoolExecutor

from bench import seed, servers
from bench.report import Run, figure, row, table
from bench.traffic import get, say
from bench.wrk import throughput

_INJECT = "-f --seccomp-bpf -o /dev/null -e trace=fdatasync -e inject=fdatasync:delay_exit=5000"


def measure(run: Run) -> None:
    root = seed.chat(run.directory / "slow", seed.messages("full", 1000))
    read, write = [get("/r/full")], [say("busy")]
    disks = {"as it is": [], "5 ms slower": [servers.program("strace"), *_INJECT.split()]}
    writers = (1, 8, 64, 512)
    table("Sync", *(f"Writers: {each}" for each in writers), "Reads beside one writer", "Their p99")
    for disk, tracer in disks.items():
        with servers.tcchat(root, under=tracer) as server, ThreadPoolExecutor() as pool:
            rates = [throughput(server.port, write, run.seconds, each) for each in writers]
            writing = pool.submit(throughput, server.port, write, run.seconds, 1)
            reads = throughput(server.port, read, run.seconds)
            writing.result()
        cells = [figure(each.per_second, "/s") for each in (*rates, reads)]
        row(disk, *cells, figure(reads.p99_ms, "ms"))
