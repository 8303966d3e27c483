"""The Kubernetes provider: each sandbox is a Pod, asked for by a SandboxThread and reached through pods/exec."""

from threadyard.sandbox.kubernetes.provider import KubernetesProvider

__all__ = ["KubernetesProvider"]
