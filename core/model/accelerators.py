"""Which resources are accelerators: every extended resource, less those known to be plumbing.

Vendors are too many to list. Network interfaces and device files are advertised the same way,
often by ordinary nodes, and must not turn those into nodes that other pods avoid.
"""

from functools import lru_cache

from core.model.resources import Amounts

# Each stands for its subdomains too.
_OTHER_DOMAINS = (
    "kubernetes.io",
    "k8s.io",
    "vpc.amazonaws.com",
    "networking.gke.io",
    "networking.gke.io.networks",
    "kubevirt.io",
    "rdma",
    "smarter-devices",
)
_OTHER_WORDS = ("rdma", "sriov", "hostdev", "fuse")


@lru_cache(maxsize=1024)
def is_accelerator(resource: str) -> bool:
    domain, _, name = resource.lower().partition("/")
    return (
        bool(name)
        and not any(f".{domain}".endswith(f".{other}") for other in _OTHER_DOMAINS)
        and not any(word in name for word in _OTHER_WORDS)
    )


def accelerators_in(amounts: Amounts) -> list[str]:
    return [name for name in amounts if is_accelerator(name)]
