"""`make chaos`. docs/development/chaos.md describes it."""

import argparse
import asyncio
import secrets
import shutil
import sys
import time
from functools import partial
from pathlib import Path

from tests.chaos import checker
from tests.chaos.local import local_site
from tests.chaos.plans import slow_plan
from tests.chaos.report import describe
from tests.chaos.schedule import CLUSTER, LOCAL, Fault, schedule
from tests.chaos.soak import soak

KEPT = Path(__file__).parents[2] / ".chaos"
_SHOWN = 10


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Inject faults under load, and check.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one")
    parser.add_argument("--faults", type=int, default=1000, help="how many (default: %(default)s)")
    parser.add_argument("--cluster", action="store_true", help="use the test cluster, through kind/run")
    parser.add_argument("--no-control", action="store_true", help="skip the soak with fencing off, which must fail")
    options = parser.parse_args()
    print(f"Seed {options.seed}", flush=True)
    folder = KEPT / f"{options.seed}-{time.strftime('%Y%m%d-%H%M%S')}"
    if (options.no_control or options.cluster or _control(folder / "unfenced")) and _soak(options, folder / "soak"):
        shutil.rmtree(folder)
        print("Passed.")
        return 0
    again = f"make chaos SEED={options.seed} FAULTS={options.faults}{' CLUSTER=1' * options.cluster}"
    print(f"FAILED. The record, the logs, the workspaces and the database are in {folder}. To repeat it: {again}")
    return 1


def _control(folder: Path) -> bool:
    """Whether the checker notices replicas with no fence. If not, its passing would say nothing."""
    print("With fencing off, a replica is frozen until it is replaced. The checker must object:", flush=True)
    freeze = Fault(1, "long freeze", "replica", gap=3, seconds=13)
    found = checker.check(asyncio.run(soak(partial(local_site, fenced=False), 0, [freeze], folder, slow_plan)))
    _show(found, 1)
    if "only_owners_write" not in found:
        print("The checker saw no write by a former owner.")
    return "only_owners_write" in found


def _soak(options: argparse.Namespace, folder: Path) -> bool:
    print(f"With fencing on, {options.faults} faults:", flush=True)
    if options.cluster:
        from tests.chaos.cluster import cluster_site
    site, kinds = (cluster_site, CLUSTER) if options.cluster else (local_site, LOCAL)
    evidence = asyncio.run(soak(site, options.seed, schedule(options.seed, options.faults, kinds), folder))
    print(describe(evidence))
    _show(found := checker.check(evidence), _SHOWN)
    (folder / "violations.txt").write_text("".join(f"{rule}: {it}\n" for rule in found for it in found[rule]))
    return not found


def _show(found: dict[str, list[str]], most: int) -> None:
    for rule, violations in found.items():
        print(f"  {rule} is broken, {len(violations)} in all:", *violations[:most], sep="\n    ", flush=True)


if __name__ == "__main__":
    sys.exit(main())
