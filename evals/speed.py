"""What the runtime adds to a model's own time, and what it costs. Run it on a quiet machine.

python -m evals.speed chinook.sqlite [MEASURE ...]
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import psutil
from mcp import Client, StdioServerParameters

from cli.local.children import DBSLEUTH
from evals.floor import bare_times
from evals.rig.model import Reply, Request, after, call, query, report
from evals.rig.processes import wait_until
from evals.rig.product import TOKENS, Product, Run
from runtime.configuration import environment

READS = (
    "SELECT g.Name, count(*) AS tracks FROM Track t JOIN Genre g ON g.GenreId = t.GenreId GROUP BY g.Name",
    "SELECT BillingCountry, sum(Total) AS revenue FROM Invoice GROUP BY BillingCountry",
    "SELECT TrackId, Name, Composer, Milliseconds, UnitPrice FROM Track ORDER BY Milliseconds DESC LIMIT 100",
    "SELECT count(*) AS tracks FROM Track",
)
TURNS = len(READS) + 1
_CORE_IMPORTS = "import temporalio.client, temporalio.worker, pydantic, starlette.applications, uvicorn, sqlglot"
_MIB = 1024 * 1024


def five_turns(product: Product, think_s: float) -> Run:
    return product.start("db", *(after(think_s, step) for step in (*map(query, READS), report("There are 3503."))))


def timed(product: Product, think_s: float) -> float:
    began = time.monotonic()
    if not five_turns(product, think_s).finish().answered:
        raise RuntimeError("a run did not answer")
    return time.monotonic() - began


def processes(product: Product) -> dict[str, psutil.Process]:
    api = psutil.Process(product.process.pid)
    return {"api": api} | {"worker" if "worker" in c.cmdline() else "temporal": c for c in api.children()}


def temporal_address(product: Product) -> str:
    return processes(product)["worker"].environ()["TEMPORAL_ADDRESS"]


def cpu_ms(product: Product, work: Callable[[], object], per: int = 1) -> dict[str, int]:
    def spent() -> dict[str, float]:
        parts = processes(product)
        own = {name: sum(process.cpu_times()[:2]) for name, process in parts.items()}
        ended, running = parts["worker"].cpu_times()[2:4], parts["worker"].children()
        return own | {"its children": sum(ended) + sum(sum(child.cpu_times()[:2]) for child in running)}

    before = spent()
    work()
    return {name: round((now - before[name]) * 1000 / per) for name, now in spent().items()}


def overhead(product: Product) -> Iterator[str]:
    ratio = statistics.median(timed(product, 1) for _ in range(5)) / TURNS
    yield f"run time over model time, 5 turns of 1 s: {ratio:.3f}"
    requests = five_turns(product, 0).finish().script.requests
    yield f"bytes sent to the model: {sum(len(json.dumps(request, separators=(',', ':'))) for request in requests)}"


def crowd(product: Product) -> Iterator[str]:
    times: list[float] = []
    with ThreadPoolExecutor(50) as pool:
        cost = cpu_ms(product, lambda: times.extend(pool.map(lambda _: timed(product, 3), range(50))), per=50)
    yield f"the same at p95, 50 at once, turns of 3 s: {sorted(times)[47] / (3 * TURNS):.2f}"
    yield f"CPU ms for each of those runs: {cost}"


def floor(product: Product) -> Iterator[str]:
    """What `overhead` and `crowd` would give if dbsleuth itself took no time, on the same Temporal."""
    address = temporal_address(product)
    alone = statistics.median(asyncio.run(bare_times(address, TURNS, 1, at_once=1, rounds=5)))
    yield f"a bare workflow of as many activities, over model time: {alone / TURNS:.3f}"
    times = sorted(asyncio.run(bare_times(address, TURNS, 3, at_once=50, rounds=1)))
    yield f"the same at p95, 50 at once, turns of 3 s: {times[47] / (3 * TURNS):.2f}"


def cold_checkup(product: Product) -> Iterator[str]:
    def seconds(*command: str) -> float:
        variables = environment() | product.variables | {"DBSLEUTH_DATA_DIR": str(product.folder / "checkup")}
        began = time.monotonic()
        subprocess.run(command, env=variables, capture_output=True, check=True)
        return time.monotonic() - began

    first, *later = (seconds(*DBSLEUTH, "checkup", "db", "--config", str(product.config)) for _ in range(6))
    imports = statistics.median(seconds(sys.executable, "-c", _CORE_IMPORTS) for _ in range(5))
    cold = statistics.median(later)
    yield f"a checkup with no server running: {cold:.1f} s, {cold / imports:.1f} x the import of our core libraries"
    yield f"the same on a new data folder: {first:.1f} s"


def first_request(product: Product) -> Iterator[str]:
    def seconds(data: Path) -> float:
        arrivals: list[float] = []
        answer = product.model.reply_to

        def noting(request: Request) -> Reply:
            arrivals.append(time.monotonic())
            return answer(request)

        product.model.reply_to = noting  # type: ignore[method-assign]
        began = time.monotonic()
        subprocess.run(
            [*DBSLEUTH, "ask", "db", "How many tracks are there?", "--config", str(product.config)],
            env=environment() | product.variables | {"DBSLEUTH_DATA_DIR": str(data)},
            capture_output=True,
        )
        del product.model.reply_to
        return arrivals[0] - began

    warm = statistics.median(seconds(product.data) for _ in range(3))
    yield f"ask to its first model request, beside a server: {warm:.2f} s"
    yield f"the same from cold: {statistics.median(seconds(product.folder / f'cold{n}') for n in range(3)):.1f} s"


def watchers(product: Product) -> Iterator[str]:
    def watched(count: int) -> None:
        run = five_turns(product, 1)
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda _: list(run.lines()), range(count)))

    yield f"CPU ms for a run with 1 watcher: {cpu_ms(product, lambda: watched(1))}"
    yield f"with 100: {cpu_ms(product, lambda: watched(100))}"


def statement(product: Product) -> Iterator[str]:
    """As an editor sends it: the official client, over stdio, to a run that is open."""

    async def added_ms(client: Client, sql: str) -> float:
        began = time.monotonic()
        result = await client.call_tool("run_query", {"connection": "db", "sql": sql})
        took_ms = (time.monotonic() - began) * 1000
        if result.is_error:
            raise RuntimeError(f"a statement failed: {result.content}")
        found = result.structured_content
        stored = product.request("GET", f"/runs/{found['runId']}/artifacts/{found['correlationId']}").json()
        return took_ms - int(stored["result"]["executionTime"])

    async def measured() -> list[float]:
        arguments, variables = [*DBSLEUTH[1:], "mcp", "--server", product.url], {"DBSLEUTH_TOKEN": TOKENS["analyst"]}
        async with Client(StdioServerParameters(command=DBSLEUTH[0], args=arguments, env=variables)) as client:
            return [await added_ms(client, sql) for sql in READS * 16][len(READS) :]

    times = sorted(asyncio.run(measured()))
    median, p95 = statistics.median(times), times[int(0.95 * len(times))]
    yield f"a warm statement over MCP with its review, beyond the database's time: {median:.0f} ms, p95 {p95:.0f} ms"


def resident_mib(product: Product) -> dict[str, int]:
    return {name: process.memory_info().rss // _MIB for name, process in processes(product).items()}


def open_runs(product: Product) -> Iterator[str]:
    release = threading.Event()
    held = [product.start("db", after(release.wait, Reply("Done."))) for _ in range(500)]
    wait_until(lambda: all(run.script.requests for run in held), "model request from each of 500 runs")
    yield f"MiB with 500 open runs: {resident_mib(product)}"
    release.set()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Run.finish, held))


def memory(product: Product) -> Iterator[str]:
    yield f"MiB at the start: {resident_mib(product)}"
    with ThreadPoolExecutor(8) as pool:
        for done in range(500, 3_001, 500):
            list(pool.map(lambda _: product.run("db", query(READS[-1]), report()), range(500)))
            product.model.scripts.clear()
            yield f"after {done:,} runs: {resident_mib(product)}"
    pages = [product.request("GET", "/runs").raise_for_status().elapsed.total_seconds() for _ in range(9)]
    yield f"first page of history, 3,000 runs: {statistics.median(pages) * 1000:.0f} ms"


def export(product: Product) -> Iterator[str]:
    """A million rows of five columns. Memory is the most that the process held beyond what it held at the start."""

    def measured(role: str, work: Callable[[], object]) -> str:
        process, began = processes(product)[role], time.monotonic()

        def held() -> int:
            return sum(one.memory_info().rss for one in (process, *(process.children() if role == "worker" else ())))

        first = most = held()
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            while not wait([working], 0.1).done:
                most = max(most, held())
            working.result()
        return f"{time.monotonic() - began:.0f} s, {(most - first) // _MIB} MiB more in the {role}"

    def download(form: str) -> None:
        headers = {"authorization": f"Bearer {TOKENS['analyst']}"}
        with product.http.stream("GET", f"/runs/{run.id}/export?format={form}", headers=headers, timeout=600) as sent:
            deque(sent.raise_for_status().iter_bytes(), 0)

    sql = (
        "SELECT t.TrackId, t.Name, t.UnitPrice, i.InvoiceDate, i.BillingCity FROM Track t CROSS JOIN Invoice i "
        "LIMIT 1000000"
    )
    run = product.start("db", call("present_list", sql=sql), report())
    yield f"reading and storing a list of a million rows: {measured('worker', run.finish)}"
    if run.all("tool-completed")[0]["artifact"]["summary"]["totalRows"] != 1_000_000:
        raise RuntimeError("the list is not whole")
    for form in ("csv", "parquet", "xlsx"):
        yield f"as {form}: {measured('api', partial(download, form))}"


_ALL = (overhead, crowd, floor, cold_checkup, first_request, watchers, statement, export, memory, open_runs)
MEASURES = {measure.__name__: measure for measure in _ALL}


def main(chinook: str, *names: str) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Product(Path(folder), {"db": str(Path(chinook).resolve())}) as product,
    ):
        timed(product, 0)
        for name in names or MEASURES:
            for line in MEASURES[name](product):
                print(line, flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file() or not set(sys.argv[2:]) <= MEASURES.keys():
        sys.exit(f"Give the Chinook SQLite file, and optionally some of: {', '.join(MEASURES)}.")
    main(*sys.argv[1:])
