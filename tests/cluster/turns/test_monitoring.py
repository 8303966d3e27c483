"""No Prometheus Operator runs here, so this test does what the chart's PodMonitors tell one to do."""

import json
from collections import defaultdict

import yaml

from tests.cluster.charts.test_operator_chart import template
from tests.cluster.controller.release import SYSTEM, Operator, scrape
from tests.cluster.waiting import eventually
from tests.telemetry.queries import ALERTS, DASHBOARD, QUERIES, labels_in, metrics_in


def rendered(kind):
    switches = (f"monitoring.{name}=true" for name in ("podMonitors", "alerts", "dashboard"))
    objects = yaml.safe_load_all(template("image.repository=r", "monitoring.labels.release=ours", *switches).stdout)
    return [each for each in objects if each and each["kind"] == kind]


async def exported(cluster, namespaces):
    """Each metric's label names, with those that scraping adds."""
    found = defaultdict(set)
    for monitor in rendered("PodMonitor"):
        selector, (endpoint,) = monitor["spec"]["selector"], monitor["spec"]["podMetricsEndpoints"]
        terms = [*map("=".join, selector["matchLabels"].items())]
        terms += [each["key"] for each in selector.get("matchExpressions", ())]
        (pod,) = [pod for where in namespaces for pod in await cluster.list("Pod", where, labels=",".join(terms))]
        added = {"namespace", *(each["targetLabel"] for each in endpoint["relabelings"])}
        for sample in await scrape(cluster, pod, endpoint["port"]):
            found[sample.name] |= added | sample.labels.keys()
    return found


def test_the_chart_ships_the_alerts_and_the_dashboard_unchanged():
    ((rule,), (config,)) = rendered("PrometheusRule"), rendered("ConfigMap")
    assert [alert for group in rule["spec"]["groups"] for alert in group["rules"]] == ALERTS
    assert json.loads(config["data"]["threadyard.json"]) == DASHBOARD
    assert config["metadata"]["labels"].items() >= {"grafana_dashboard": "1", "release": "ours"}.items()
    assert "monitoring.coreos.com" not in template("image.repository=r").stdout


async def test_every_metric_and_label_that_a_query_names_is_exported(cluster, make_app, model_env, cluster_model):
    app = await make_app(env=model_env, sandbox={"warm": 1})
    await app.because("Ready")
    async with app.client() as client:
        await cluster_model.bash(client, "watched", "true")
        await client.delete_thread("watched")
        await cluster_model.bash(client, "kept", "true")

    async def unanswerable():
        found = await exported(cluster, [SYSTEM, app.namespace, app.sandbox_ns])
        named = [(query, metric) for query in QUERIES for metric in metrics_in(query)]
        return [query for query, metric in named if metric not in found or labels_in(query) - found[metric]]

    await eventually(unanswerable, lambda queries: queries == [], what="every metric to be exported")
    assert await Operator(cluster).metric("threadyard_app_ready", app_namespace=app.namespace) == 1
    lines = [json.loads(line) for line in (await cluster.logs("deployment/coder", app.namespace)).splitlines()]
    assert {line["thread_id"] for line in lines if "run_id" in line} >= {"watched", "kept"}
    last = (await cluster.logs("deployment/threadyard", SYSTEM)).splitlines()[-1]
    assert json.loads(last).keys() >= {"time", "level", "logger", "message"}
