"""One throwaway cluster: its folder, its processes, and clients for it."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from core.model.keys import SYSTEM_NAMESPACE
from core.sandbox import control_plane, install, nodes
from core.sandbox.api import Api, Json, RequestFailed
from core.sandbox.binaries import tool
from core.sandbox.errors import SandboxError
from core.sandbox.identity import ADMIN, CONTROLLER_MANAGER, KUBE_SCHEDULER, KUBELETS, Identity
from core.sandbox.processes import LOOPBACK, Process, free_port, private_folder
from core.sandbox.shipped import manifests_dir

_TOKEN_SECONDS = 365 * 24 * 3600
_ROOT_CA = "metadata.name=kube-root-ca.crt"
# What would lead a child to another cluster, or off loopback, or change what its flags mean.
_FOREIGN_VARIABLES = ("KUBE", "ETCD_", "HELM_", "CORRAL_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


class Sandbox:
    """A context manager. Entering starts the control plane; leaving removes every trace of it.

    Each `start_*` call returns once its process is ready, and leaves it in the attribute of the
    same name. To restart a process, stop or kill it and make the call again: etcd keeps its data,
    and the API server and the webhook keep their ports. Flags given later override earlier ones.
    """

    etcd: Process
    api_server: Process
    controller_manager: Process
    webhook: Process
    scheduler: Process
    kubelets: Process
    kube_scheduler: Process
    autoscaler: Process
    provisioner: Process

    def __init__(
        self,
        controllers: bool = True,
        api_server_flags: Sequence[str] = (),
        controller_flags: Sequence[str] = (),
    ) -> None:
        self._controllers = controllers
        self._api_server_flags = api_server_flags
        self._controller_flags = controller_flags
        self._cleanup = ExitStack()
        self.processes: list[Process] = []

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self) -> None:
        self.dir = self._cleanup.enter_context(private_folder())
        self._identity = Identity(self.dir)
        self._api_port = free_port()
        self.webhook_port = free_port()
        self.url = f"https://{LOOPBACK}:{self._api_port}"
        self.ca = self._identity.certificate
        self.token = self._identity.tokens[ADMIN]
        self.kubeconfig = self._kubeconfig_of(ADMIN).rename(self.dir / "kubeconfig")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(_FOREIGN_VARIABLES)
        } | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.dir / "kubectl-cache"),
            "KUBERC": "off",
            "TMPDIR": str(self.dir),
        }
        self.api = self.api_as("")
        self.start_etcd()
        self.start_api_server()
        self._add_default_account("default")
        if self._controllers:
            self.start_controller_manager()

    # Clients

    def api_as(self, user: str, groups: Sequence[str] = ()) -> Api:
        """A client that the API server, RBAC and webhooks all take for this user."""
        api = Api(self.url, self.ca, self.token, user, groups)
        self._cleanup.callback(api.close)
        return api

    def kubeconfig_for(
        self, namespace: str, service_account: str, server: str | None = None
    ) -> Path:
        """A kubeconfig with a real token of that account. `server` may name a proxy."""
        path = self.api.path("ServiceAccount", service_account, namespace)
        wanted = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
        token = self.api.request("POST", f"{path}/token", wanted)["status"]["token"]
        return self._identity.kubeconfig(server or self.url, token)

    def kubectl(self, *args: str | Path, stdin: str | None = None) -> str:
        """Run kubectl as the administrator, and return what it printed."""
        return self._run("kubectl", args, stdin)

    def helm(self, *args: str | Path) -> str:
        """Likewise, in Corral's namespace."""
        return self._run("helm", (*args, f"--namespace={SYSTEM_NAMESPACE}"))

    def _run(self, program: str, args: Sequence[str | Path], stdin: str | None = None) -> str:
        done = subprocess.run(
            [tool(program), *args],
            input=stdin or "",
            env=self.env,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if done.returncode:
            raise SandboxError(f"{program} {args[0]} failed: {done.stderr.strip()}")
        return done.stdout

    # Objects

    def add_node(self, node: Json) -> Json:
        return nodes.register(self.api, node)

    def add_namespace(self, namespace: Json) -> Json:
        """Create a namespace that takes pods at once, with or without controllers."""
        created = self.api.create(namespace)
        self._add_default_account(created["metadata"]["name"])
        return created

    def manifests(self) -> str:
        """install.yaml with no pods to run, and the webhook's Service leading to this machine."""
        return self.helm("template", *self._release(), "--set=renderNamespace=true")

    def install(self) -> None:
        """Apply the manifests with kubectl. Corral's two processes are started separately."""
        self.kubectl("apply", "--server-side", "--filename=-", stdin=self.manifests())
        self._add_default_account(SYSTEM_NAMESPACE)

    def install_chart(self, *flags: str) -> None:
        """The same as a Helm release, which can then be upgraded and uninstalled."""
        self.helm("install", *self._release(), "--create-namespace", *flags)

    def _release(self) -> tuple[str | Path, ...]:
        return "corral", manifests_dir() / "helm", f"--set=sandboxPort={self.webhook_port}"

    # Processes

    def spawn(self, name: str, argv: Sequence[str | Path], url: str = "") -> Process:
        """Start any program, with a log of its own. It ends with the sandbox at the latest."""
        earlier = sum(each.name == name for each in self.processes)
        log = self.dir / (f"{name}-{earlier + 1}.log" if earlier else f"{name}.log")
        process = Process(name, argv, log, self.env, url)
        self._cleanup.callback(process.kill)
        self.processes.append(process)
        return process

    def check(self) -> None:
        """Raise, with the end of its log, if any process has exited."""
        for process in self.processes:
            process.check()

    def stop_corral_if_uninstalled(self) -> bool:
        """As a kubelet would, once their Deployments are gone. Says whether it did so now."""
        names = (install.SCHEDULER, install.WEBHOOK)
        ours = [each for each in self.processes if each.name in names]
        try:
            if not ours or self.api.list("Deployment", SYSTEM_NAMESPACE):
                return False
        except RequestFailed:
            return False
        for process in ours:
            process.kill()
            self.processes.remove(process)
        return True

    def start_etcd(self) -> Process:
        socket = self.dir / control_plane.ETCD_SOCKET
        socket.unlink(missing_ok=True)
        self.etcd = self.spawn("etcd", control_plane.etcd())
        self.etcd.wait_until(socket.exists)
        return self.etcd

    def start_api_server(self) -> Process:
        argv = control_plane.api_server(self._identity, self._api_port)
        self.api_server = self.spawn("kube-apiserver", [*argv, *self._api_server_flags], self.url)
        self.api_server.wait_until(self.api.is_ready, self.etcd)
        return self.api_server

    def start_controller_manager(self) -> Process:
        argv = control_plane.controller_manager(
            self._identity, self._kubeconfig_of(CONTROLLER_MANAGER)
        )
        process = self.spawn("kube-controller-manager", [*argv, *self._controller_flags])
        # It has no port to probe. Its controllers are let loose together, and one writes this.
        self.api.request(
            "DELETE", "/api/v1/namespaces/kube-public/configmaps?fieldSelector=" + _ROOT_CA
        )
        process.wait_until(
            lambda: self.api.list("ConfigMap", "kube-public", fieldSelector=_ROOT_CA)
        )
        self.controller_manager = process
        return process

    def start_webhook(self, replica_port: int | None = None, flags: Sequence[str] = ()) -> Process:
        """The API server calls `webhook_port`. A replica on another port gets no calls from it."""
        port = replica_port or self.webhook_port
        kubeconfig = self.kubeconfig_for(SYSTEM_NAMESPACE, install.WEBHOOK)
        argv = [*_python("webhook.cli"), "serve", *_server_flags(kubeconfig, port), *flags]
        process = self.spawn(install.WEBHOOK, argv, f"https://{LOOPBACK}:{port}")
        process.wait_until(lambda: install.webhook_is_ready(self.api, process.url))
        if port == self.webhook_port:
            process.wait_until(lambda: install.webhook_is_reached(self.api))
            self.webhook = process
        return process

    def start_scheduler(self, kubeconfig: Path | None = None, flags: Sequence[str] = ()) -> Process:
        """Each call starts another replica, on a port of its own.

        If none is running, the new one is spared the wait for a killed leader's Lease to expire.
        """
        if not any(each.name == install.SCHEDULER and each.running for each in self.processes):
            self.api.delete("Lease", "", SYSTEM_NAMESPACE)
        port = free_port()
        kubeconfig = kubeconfig or self.kubeconfig_for(SYSTEM_NAMESPACE, install.SCHEDULER)
        argv = [*_python("core.cli.main"), "scheduler", *_server_flags(kubeconfig, port), *flags]
        process = self.spawn(install.SCHEDULER, argv, f"http://{LOOPBACK}:{port}")
        process.wait_until(lambda: install.is_ready(process.url))
        self.scheduler = process
        return process

    def start_kubelets(self) -> Process:
        kubeconfig = self._kubeconfig_of(KUBELETS)
        self.kubelets = self._simulate("kubelets", "core.sandbox.kubelets.main", kubeconfig)
        return self.kubelets

    def start_provisioner(self) -> Process:
        """It serves StorageClasses like `provisioner.storage_class`, beside the controllers."""
        module = "core.sandbox.provisioner"
        self.provisioner = self._simulate("provisioner", module, self.kubeconfig)
        return self.provisioner

    def start_autoscaler(self, template: Json, max_nodes: int) -> Process:
        """It adds copies of the node `template`, named after it, for `Unschedulable` pods."""
        token_file = self.dir / "autoscaler-token"
        token_file.write_text(self.token)
        args = (self.url, self.ca, token_file, json.dumps(template), str(max_nodes))
        self.autoscaler = self._simulate("autoscaler", "core.sandbox.autoscaler", *args)
        return self.autoscaler

    def _simulate(self, name: str, module: str, *args: str | Path) -> Process:
        process = self.spawn(name, [*_python(module), *args])
        process.wait_until(lambda: b"ready\n" in process.log.read_bytes())
        return process

    def start_kube_scheduler(self, config: Json | None = None) -> Process:
        """`config` holds fields of a KubeSchedulerConfiguration, such as `clientConnection`."""
        config = config or {}
        connection = {"kubeconfig": str(self._kubeconfig_of(KUBE_SCHEDULER))}
        path = self.dir / "kube-scheduler.json"
        whole = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            **config,
            "clientConnection": connection | config.get("clientConnection", {}),
        }
        path.write_text(json.dumps(whole))
        process = self.spawn("kube-scheduler", control_plane.kube_scheduler(path))
        process.wait_until(lambda: b"Starting Kubernetes Scheduler" in process.log.read_bytes())
        self.kube_scheduler = process
        return process

    def _kubeconfig_of(self, user: str) -> Path:
        return self._identity.kubeconfig(self.url, self._identity.tokens[user])

    def _add_default_account(self, namespace: str) -> None:
        """Pods are refused until it exists."""
        metadata = {"name": "default", "namespace": namespace}
        try:
            self.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        except RequestFailed as error:
            if error.status != 409:
                raise


def _python(module: str) -> list[str | Path]:
    """Run a module's `main` with our own interpreter, wherever its scripts were installed."""
    return [sys.executable, "-c", f"from {module} import main; raise SystemExit(main())"]


def _server_flags(kubeconfig: Path, port: int) -> list[str | Path]:
    return ["--kubeconfig", kubeconfig, "--listen", f"{LOOPBACK}:{port}"]
