"""The objects of an app's egress proxy, judged by reading them. Nothing here dials."""

from types import SimpleNamespace

from tests.egress import certificates
from tests.operator import objects
from tests.operator.network.test_policies import CLOSED, SETTINGS, admits
from threadyard.specs.sandbox import Network, SandboxTemplate
from threadyard_operator.egress import authority, manifests
from threadyard_operator.namespaces.caps import template_violations
from threadyard_operator.network import proxy
from threadyard_operator.network.policies import egress
from threadyard_operator.sandboxes.manifests import pod_digest

APP = SimpleNamespace(namespace="team", name="coder", uid="1")
MIRROR = {"namespace": "tools", "labels": {"app": "mirror"}}


def template(**network):
    return proxy.with_proxy(SandboxTemplate(network=network), APP, "10.96.0.7")


def ports(rules):
    return {each["port"] for rule in rules for each in rule.get("ports", [])}


def test_the_proxys_own_policy_holds_it_to_public_addresses_and_the_listed_ports():
    rules = manifests.policy(APP, Network(hosts=["a.test", "b.test:8443"]), "sandboxes", SETTINGS)["spec"]["egress"]
    assert [address for address in CLOSED if admits(rules, address)] == []
    assert [port for port in (22, 80, 443, 8443) if admits(rules, "198.51.100.1", port)] == [80, 443, 8443]


def test_a_sandbox_with_hosts_alone_reaches_the_proxy_and_no_resolver():
    [rule] = egress(template(hosts=["a.test"]).network, SETTINGS)
    assert (rule["to"][0]["podSelector"]["matchLabels"]["threadyard.dev/egress"], ports([rule])) == ("coder", {3128})
    assert 53 in ports(egress(template(hosts=["a.test"], services=[MIRROR]).network, SETTINGS))
    assert 53 not in ports(egress(template(hosts=["a.test"], services=[MIRROR], dns=False).network, SETTINGS))


def test_hosts_and_credentials_change_without_a_new_sandbox_pod():
    credentials = [{"host": "b.test", "valueFrom": {"name": "token", "key": "token"}}]
    changed = template(hosts=["b.test"], credentials=credentials, caBundle="other")
    assert pod_digest(template(hosts=["a.test"])) == pod_digest(changed) != pod_digest(template())


def test_services_beyond_the_caps_are_refused_and_left_out_of_a_running_sandboxs_policy():
    wanted, allowing = template(services=[MIRROR], dns=False), objects.settings(caps={"serviceNamespaces": ["tools"]})
    assert list(template_violations(wanted, SETTINGS)) == [
        "spec.sandbox.network.services: tools is not in caps.serviceNamespaces"
    ]
    assert (egress(wanted.network, SETTINGS), list(template_violations(wanted, allowing))) == ([], [])
    assert egress(wanted.network, allowing)[0]["to"][0]["podSelector"] == {"matchLabels": {"app": "mirror"}}


def test_a_ca_bundle_is_taken_as_people_save_it_and_gives_sandboxes_no_key():
    ca, server = certificates.issue("a.test")
    assert authority.certificates_in(f"\ufeff# Our CA\n{ca}\n".replace("\n", "\r\n")) == ca
    assert authority.certificates_in(server).count("BEGIN") == 1
    assert authority.certificates_in("/etc/ssl/our-ca.pem") == ""


def test_no_two_apps_share_a_proxys_name():
    names = ["a", "a-egress", "a" * 50, "a" * 49 + "b"]
    made = [proxy.control_name_of(SimpleNamespace(name=name)) for name in names]
    assert len(set(made)) == len(names)
    assert max(map(len, made)) <= 63
