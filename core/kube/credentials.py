"""Where the API server is and who we are to it, from a kubeconfig or the pod's service account."""

import logging
import os
import ssl
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from kubernetes import client, config
from kubernetes.client.rest import should_bypass_proxies

from core.kube.calls import HEADERS
from core.kube.errors import BadCredentials

log = logging.getLogger(__name__)

_FRESH_SECONDS = 60
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Credentials:
    """Loads `kubeconfig`; without one, the in-cluster account, then the usual kubeconfig.

    Tokens and client certificates rotate on disk, so transports call `refresh` whenever
    `is_stale` and after a 401, and read `headers` and `ssl_context` anew for each request.
    """

    headers: dict[str, str]
    ssl_context: ssl.SSLContext

    def __init__(self, kubeconfig: Path | str | None = None, context: str | None = None) -> None:
        self._context = context
        in_cluster = not kubeconfig and not context and "KUBERNETES_SERVICE_HOST" in os.environ
        self._kubeconfig = None if in_cluster else _path(kubeconfig)
        self._certificates: list[bytes] | None = None
        self._loaded_at = time.monotonic()
        loaded = self._load()
        self.server: str = loaded.host
        self.server_name: str | None = loaded.tls_server_name
        direct = urlsplit(self.server).hostname in _LOOPBACK or should_bypass_proxies(
            self.server, loaded.no_proxy or ""
        )
        self.proxy: str | None = None if direct else loaded.proxy

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._loaded_at >= _FRESH_SECONDS

    @property
    def namespace(self) -> str:
        """The one that kubectl would assume."""
        if self._kubeconfig is None:
            return _OWN_NAMESPACE.read_text().strip()
        merged = config.kube_config.KubeConfigMerger(self._kubeconfig).config
        chosen = config.kube_config.KubeConfigLoader(merged, self._context).current_context
        return str(chosen["context"].get("namespace") or "default")

    def refresh(self) -> None:
        """Read everything again, or keep what we have. It blocks, and may run an exec plugin."""
        self._loaded_at = time.monotonic()
        try:
            self._load(self.server)
        except BadCredentials as error:
            log.warning("keeping the old credentials: %s", error)

    def _load(self, server: str = "") -> Any:
        try:
            loaded = self._read()
            # As after `kubectl config use-context`. One cluster must never get another's token.
            if server and loaded.host != server:
                raise ValueError(f"it now names the server {loaded.host}, not {server}")
            self._adopt(loaded)
        # The loader checks no types, so a file of the wrong shape can raise almost anything.
        except Exception as error:
            source = f"kubeconfig {self._kubeconfig}" if self._kubeconfig else "service account"
            raise BadCredentials(f"cannot use the {source}: {_cause(error)}") from error
        return loaded

    def _read(self) -> Any:
        loaded = client.Configuration(host="")
        if self._kubeconfig is None:
            config.load_incluster_config(loaded, try_refresh_token=False)
        elif any(Path(p).expanduser().exists() for p in self._kubeconfig.split(os.pathsep)):
            config.load_kube_config(self._kubeconfig, self._context, loaded, persist_config=False)
        else:
            raise ValueError("there is no such file; name one with --kubeconfig")
        address = urlsplit(loaded.host)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError(f"its server {loaded.host!r} is not a URL such as https://host:6443")
        return loaded

    def _adopt(self, loaded: Any) -> None:
        files = (loaded.ssl_ca_cert, loaded.cert_file, loaded.key_file)
        certificates = [Path(file).read_bytes() for file in files if file]
        # A new context means new connections, so the old one stays while its files do.
        if certificates != self._certificates:
            self.ssl_context, self._certificates = _ssl_context(loaded), certificates
        token = " ".join(loaded.api_key.get("BearerToken", "").split())
        self.headers = HEADERS | ({"Authorization": token} if token else {})


def context_names(kubeconfig: Path | str | None) -> list[str]:
    try:
        return [each["name"] for each in config.list_kube_config_contexts(_path(kubeconfig))[0]]
    except Exception as error:
        raise BadCredentials(f"cannot use the kubeconfig: {_cause(error)}") from error


def _path(kubeconfig: Path | str | None) -> str:
    return str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")


def _ssl_context(loaded: Any) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=loaded.ssl_ca_cert)
    # Python 3.13's default rejects cluster CAs that kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not loaded.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if loaded.cert_file:
        context.load_cert_chain(loaded.cert_file, loaded.key_file)
    return context


def _cause(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        # The parser's own text can quote the line, which may hold a token.
        return f"line {error.problem_mark.line + 1} is not valid YAML"
    if isinstance(error, AttributeError | KeyError | TypeError):
        return "it does not have a kubeconfig's clusters, contexts and users"
    return " ".join(str(error).split())
