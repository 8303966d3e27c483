"""A private CA, as a company would have for its own hosts."""

from types import SimpleNamespace

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from threadyard_operator.egress import authority


def issue(*names):
    """A new CA's certificate, and a server's key and certificate under it, as PEM."""
    ca_key, ca_pem = authority.generate(SimpleNamespace(namespace="tests", name="private-ca"))
    signer = serialization.load_pem_private_key(ca_key.encode(), None)
    ca, key = x509.load_pem_x509_certificate(ca_pem.encode()), ec.generate_private_key(ec.SECP256R1())
    certificate = (
        x509.CertificateBuilder(ca.subject, x509.Name.from_rfc4514_string("O=origin"), key.public_key(), 2)
        .not_valid_before(ca.not_valid_before_utc)
        .not_valid_after(ca.not_valid_after_utc)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return ca_pem, (private + certificate.public_bytes(pem)).decode()
