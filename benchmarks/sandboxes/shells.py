"""How many shells stay open through one API server, and what each costs. The figures go in docs/scaling.md."""

import copy
import logging
import random
import re
import resource
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.results import Beside, Result, Samples
from benchmarks.sandboxes.app import new_app
from benchmarks.sandboxes.cluster import DEBIAN, Cluster, for_each
from threadyard.sandbox.kubernetes.exec import PodExec
from threadyard.sandbox.shell import Shell, ShellLost
from threadyard.sandbox.shell.connection import REPLY_SECONDS, SCRATCH
from threadyard_operator.control.kinds import PODS

log = logging.getLogger("benchmarks")

# Each shell is a process, and the native node allows a Pod 512.
_PODS, _MOST_SHELLS, _STEP = 10, 4000, 250
_RAMP_SECONDS = 120
_PINGS, _SLOWEST_P95_MS = 200, 100
# The ramp stops once this share of the machine's memory or process ids, or of a process's descriptors, is taken.
_MOST_TAKEN = 0.7
_US = "our process"
_PARTS = {
    "kube-apiserver": "the API server",
    "kubelet": "the kubelet",
    "containerd": "containerd",
    "containerd-shim": "containerd's shims",
}


@dataclass(frozen=True)
class _Process:
    part: str
    kibibytes: int
    descriptors: int
    most_descriptors: int

    @classmethod
    def read(cls, part: str, folder: Path) -> "_Process":
        [resident] = re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())
        [most] = re.findall(r"Max open files\s*(\d+)", (folder / "limits").read_text())
        return cls(part, int(resident), sum(1 for _ in (folder / "fd").iterdir()), int(most))


async def measure() -> list[Result]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    async with Cluster.connect() as cluster, new_app(cluster, DEBIAN) as app:
        await for_each([f"thread-{n}" for n in range(_PODS)], app.run_command)
        pods = [pod["metadata"]["name"] for pod in await cluster.items(PODS, app.sandbox_ns)]
        configuration, shells = copy.copy(cluster.configuration), list[Shell]()
        configuration.connection_pool_maxsize = 0
        async with aclosing(PodExec(configuration, app.sandbox_ns)) as execs:

            async def open_shell(number: int) -> None:
                channel = await execs.open(pods[number % _PODS])
                names = {"workspace_id": "unused", "instance_id": "unused"}
                shells.append(await Shell.start(channel, root="/workspace", scratch=SCRATCH, **names))

            try:
                return await _ramp(cluster, shells, open_shell)
            finally:
                await for_each(shells, Shell.aclose)


async def _ramp(cluster: Cluster, shells: list[Shell], open_shell: Callable[[int], Awaitable[None]]) -> list[Result]:
    await for_each(range(_PODS), open_shell)
    few, before, heap_before = await _round_trips(shells), list(_processes()), await _api_server_heap(cluster)
    started, held, many, reason = time.monotonic(), len(shells), few, None
    while reason is None:
        try:
            await for_each(range(held, (held // _STEP + 1) * _STEP), open_shell)
            many = await _round_trips(shells)
        except* ShellLost as errors:
            reason = f"an error: {errors.exceptions[0]}"
        else:
            log.info("%d shells: %s", len(shells), many)
            held = len(shells) if many.p95 <= _SLOWEST_P95_MS else held
            reason = _reason_to_stop(len(shells), many, time.monotonic() - started)
    rate = (len(shells) - _PODS) / (time.monotonic() - started)
    added, after, heap = len(shells) - _PODS, list(_processes()), await _api_server_heap(cluster) - heap_before
    if not reason.startswith("an error"):
        await for_each(shells, lambda shell: shell.ping(REPLY_SECONDS))
    return [
        Beside(f"Shells held open. Stopped by {reason}", held, "shells"),
        Beside("Shells opened", rate, "a second"),
        Beside(f"A round trip with {len(shells)} open, p50", many.p50, "ms", f"with {_PODS}", few.p50),
        Beside("The same, p95", many.p95, "ms", f"with {_PODS}", few.p95),
        Beside("For each shell, the API server's live heap and stacks", heap / 1024 / added, "KiB"),
        *_costs(before, after, added),
        _first_out_of_descriptors(after, len(shells)),
    ]


def _reason_to_stop(count: int, round_trips: Samples, seconds: float) -> str | None:
    if round_trips.p95 > _SLOWEST_P95_MS:
        return f"a p95 over {_SLOWEST_P95_MS} ms"
    for what, share in _shares_taken():
        if share > _MOST_TAKEN:
            return f"caution, with {share:.0%} of {what} taken"
    if count >= _MOST_SHELLS or seconds > _RAMP_SECONDS:
        return f"its own bound on {'count' if count >= _MOST_SHELLS else 'time'}, short of any ceiling"
    return None


async def _round_trips(shells: list[Shell]) -> Samples:
    samples = Samples("A round trip")
    for shell in random.choices(shells, k=_PINGS):
        await samples.time(shell.ping(REPLY_SECONDS))
    return samples


async def _api_server_heap(cluster: Cluster) -> float:
    """Bytes in use after a collection. What is resident says little of a process that once held more."""
    await cluster.api.request("GET", "/debug/pprof/heap", gc="1", debug="1")
    metrics = (await cluster.api.request("GET", "/metrics"))["message"]
    live, stacks = re.findall(r"^go_(?:gc_heap_live|memstats_stack_inuse)_bytes (\S+)", metrics, re.MULTILINE)
    return float(live) + float(stacks)


def _processes() -> Iterator[_Process]:
    """This one, and the native node's, whose network it shares. In the other lanes they are out of sight."""
    yield _Process.read(_US, Path("/proc/self"))
    network = Path("/proc/self/ns/net").readlink()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            if (part := _PARTS.get((folder / "comm").read_text().strip())) and (
                folder / "ns/net"
            ).readlink() == network:
                yield _Process.read(part, folder)


def _shares_taken() -> Iterator[tuple[str, float]]:
    total, available = re.findall(r"Mem(?:Total|Available):\s*(\d+)", Path("/proc/meminfo").read_text())
    yield "the machine's memory", 1 - int(available) / int(total)
    [tasks] = re.findall(r"/(\d+)", Path("/proc/loadavg").read_text())
    yield "the machine's process ids", int(tasks) / int(Path("/proc/sys/kernel/pid_max").read_text())
    for each in _processes():
        yield f"the {each.most_descriptors} descriptors of {each.part}", each.descriptors / each.most_descriptors


def _costs(before: list[_Process], after: list[_Process], shells: int) -> Iterator[Result]:
    for part in dict.fromkeys(each.part for each in after):
        for field, unit in (("kibibytes", "KiB resident"), ("descriptors", "descriptors")):
            first, last = (
                sum(getattr(each, field) for each in found if each.part == part) for found in (before, after)
            )
            yield Beside(f"For each shell, {part}", (last - first) / shells, unit)


def _first_out_of_descriptors(processes: list[_Process], shells: int) -> Result:
    first = max(processes, key=lambda each: each.descriptors / each.most_descriptors)
    name = f"Projected: {first.part} would be the first to use up its descriptors ({first.most_descriptors}), at"
    return Beside(name, shells * first.most_descriptors // first.descriptors, "shells")
