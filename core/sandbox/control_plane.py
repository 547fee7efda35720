"""The command lines of the control plane's programs. Each runs in the sandbox's folder."""

from pathlib import Path

from core.sandbox.binaries import tool
from core.sandbox.identity import Identity
from core.sandbox.processes import LOOPBACK

Argv = list[str | Path]

# etcd opens no port: these are Unix sockets in the private folder, which keeps other users out.
# It insists that their names look like host:port.
ETCD_SOCKET = "etcd-client:0"
ETCD_URL = f"unix://{ETCD_SOCKET}"
_ETCD_PEER_URL = "unix://etcd-peer:0"


def etcd() -> Argv:
    return [
        tool("etcd"),
        "--data-dir=etcd",
        f"--listen-client-urls={ETCD_URL}",
        f"--advertise-client-urls={ETCD_URL}",
        f"--listen-peer-urls={_ETCD_PEER_URL}",
        f"--initial-advertise-peer-urls={_ETCD_PEER_URL}",
        f"--initial-cluster=default={_ETCD_PEER_URL}",
        "--enable-grpc-gateway=false",
        # The data is thrown away, and a lone member has no one to lose an election to.
        "--unsafe-no-fsync",
        "--heartbeat-interval=20",
        "--election-timeout=100",
        f"--quota-backend-bytes={8 * 2**30}",
        "--logger=zap",
        "--log-level=warn",
    ]


def api_server(identity: Identity, port: int) -> Argv:
    return [
        tool("kube-apiserver"),
        f"--etcd-servers={ETCD_URL}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=127.64.0.0/16",
        f"--tls-cert-file={identity.certificate}",
        f"--tls-private-key-file={identity.serving_key}",
        f"--token-auth-file={identity.token_file}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={identity.signing_key}",
        f"--service-account-signing-key-file={identity.signing_key}",
        "--allow-privileged",
        "--profiling=false",
        "--shutdown-watch-termination-grace-period=1s",
    ]


def controller_manager(identity: Identity, kubeconfig: Path) -> Argv:
    return [
        tool("kube-controller-manager"),
        f"--kubeconfig={kubeconfig}",
        "--secure-port=0",
        "--leader-elect=false",
        "--use-service-account-credentials",
        f"--service-account-private-key-file={identity.signing_key}",
        f"--root-ca-file={identity.certificate}",
        # The simulated kubelets send no heartbeats.
        "--node-monitor-grace-period=24h",
        "--kube-api-qps=2000",
        "--kube-api-burst=4000",
        # By default it creates a folder under /usr.
        "--flex-volume-plugin-dir=volume-plugins",
    ]


def kube_scheduler(config: Path) -> Argv:
    return [tool("kube-scheduler"), f"--config={config}", "--secure-port=0", "--v=1"]
