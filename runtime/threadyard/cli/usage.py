"""`threadyard usage`."""

from typing import Annotated, Any

import typer

from threadyard.cli.options import AsJson, Headers, Url, print_json, say
from threadyard.cli.threads.connecting import connect_as_admin
from threadyard.client.connection import given

_COLUMNS = {
    "input_tokens": "INPUT",
    "cached_tokens": "CACHED",
    "output_tokens": "OUTPUT",
    "reasoning_tokens": "REASONING",
    "sandbox_seconds": "SANDBOX-SECONDS",
}


def usage(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant.")] = None,
    since: Annotated[
        str | None, typer.Option(help="The first UTC day, as YYYY-MM-DD.", show_default="the first of the month")
    ] = None,
    until: Annotated[str | None, typer.Option(help="The last UTC day.", show_default="today")] = None,
    as_json: AsJson = False,
    url: Url = None,
    header: Headers = None,
) -> None:
    """Report a running app's tokens and sandbox-seconds, by day and tenant."""
    with connect_as_admin(url, header) as client:
        report = client.request("GET", "/usage", params=given(tenant=tenant, since=since, until=until)).json()
    if as_json:
        print_json(report)
    elif report["usage"]:
        _print_table(report["usage"])
    else:
        say(f"Nothing was used from {report['since']} to {report['until']}.")


def _print_table(days: list[Any]) -> None:
    total: Any = {"day": "Total", "tenant": " ", **{name: sum(each[name] for each in days) for name in _COLUMNS}}
    rows = [["DAY", "TENANT", *_COLUMNS.values()]]
    for each in (*days, total):
        tenant = each["tenant"].replace("\n", "\\n") or "-"
        rows.append([each["day"], tenant, *(str(round(each[name])) for name in _COLUMNS)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(widths[at]) if at < 2 else cell.rjust(widths[at]) for at, cell in enumerate(row)))
