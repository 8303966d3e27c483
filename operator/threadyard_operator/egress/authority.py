"""Make an app's CA, under which its proxy opens TLS, and publish the CAs that its sandboxes trust.

The operator cannot read the key back. So the certificate is kept beside the bundle, and names the key's Secret.
"""

from datetime import timedelta

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from threadyard_operator.control import labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import APPS, CONFIG_MAPS, SECRETS
from threadyard_operator.control.objects import App, Manifest
from threadyard_operator.network import proxy

KEY_AND_CERTIFICATE, _CERTIFICATE = "ca.pem", "ca.crt"
_LIFE = timedelta(days=3650)


def generate(app: App) -> tuple[str, str]:
    """A new private key and its self-signed certificate, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "Threadyard egress proxy"),
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, app.namespace),
            x509.NameAttribute(NameOID.COMMON_NAME, app.name),
        ]
    )
    signs_only = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now() - timedelta(days=2))
        .not_valid_after(now() + _LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_only, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), certificate.public_bytes(pem).decode()


def certificates_in(bundle: str | None) -> str:
    """The certificates of `caBundle` and nothing else, so that a key pasted beside them reaches no sandbox."""
    try:
        found = x509.load_pem_x509_certificates((bundle or "").encode())
    except (ValueError, x509.InvalidVersion):
        return ""
    return "".join(each.public_bytes(serialization.Encoding.PEM).decode() for each in found)


async def ensure(cluster: Cluster, app: App, sandbox_ns: str, owners: list[Manifest], more_cas: str) -> str:
    """Make a CA unless the app has one, and return the name of its Secret. Deleting that Secret replaces the CA."""
    published = cluster[CONFIG_MAPS].get(sandbox_ns, proxy.TRUST)
    certificate = published.body.get("data", {}).get(_CERTIFICATE) if published else None
    key = None
    if certificate is None or await _is_gone(cluster, _secret(app, "", certificate)):
        key, certificate = generate(app)
    metadata = {"name": proxy.TRUST, "namespace": sandbox_ns, "labels": labels.OURS, "ownerReferences": owners}
    data = {_CERTIFICATE: certificate, proxy.BUNDLE: f"{certificate}{more_cas}{certifi.contents()}"}
    await cluster.ensure(CONFIG_MAPS, CONFIG_MAPS.manifest(metadata, data=data | proxy.SETTINGS_FILES))
    # Second, since a Secret that nothing names could never be deleted. If this fails, the next try finds it gone.
    if key:
        await cluster.create_secret(_secret(app, key, certificate))
    return str(_secret(app, "", certificate)["metadata"]["name"])


def _secret(app: App, key: str, certificate: str) -> Manifest:
    metadata = {
        "name": f"{proxy.name_of(app)}-ca-{digest(certificate)[:10]}",
        "namespace": app.namespace,
        "labels": proxy.selector(app.name),
        "ownerReferences": APPS.owner(app),
    }
    return SECRETS.manifest(
        metadata, type="Opaque", immutable=True, stringData={KEY_AND_CERTIFICATE: key + certificate}
    )


async def _is_gone(cluster: Cluster, secret: Manifest) -> bool:
    """Whether a Secret of this name could be made. A refusal, as by a full quota, says nothing either way."""
    try:
        await cluster.create_secret(secret, dry_run=True)
    except ApiError:
        return False
    return True
