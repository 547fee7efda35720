"""Where the API server is and who we are to it, from a kubeconfig or the pod's service account.

The `kubernetes` client runs exec plugins, and can neither time one out nor stop it. So credentials
are loaded on a thread, which is left behind if it takes too long.
"""

import logging
import math
import os
import ssl
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import yaml
from kubernetes import client, config
from kubernetes.client.rest import should_bypass_proxies
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from core.kube.calls import HEADERS
from core.kube.errors import BadCredentials
from core.kube.impersonation import impersonation_headers

log = logging.getLogger(__name__)

_FRESH_SECONDS = 60
# How long a refresh is waited for. The Lease's calls wait too, and have 2.5 s to spare.
_REFRESH_SECONDS = 0.25
_REJECTED_SECONDS = 1.5
# When a start says what it waits for, and when a load is given up without a terminal and with one.
_QUIET_SECONDS = 10
_PATIENCE_SECONDS = 60
_LOGIN_SECONDS = 900
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Issued(NamedTuple):
    """What an exec plugin gave, and the kubeconfig's entries that it was run for."""

    entries: object
    loaded: Any
    # Unix time.
    expires_at: float


class Credentials:
    """Loads `kubeconfig`; without one, the in-cluster account, then the usual kubeconfig.

    Tokens and client certificates rotate on disk, so transports call `refresh` whenever
    `is_stale` and after a 401, and read `headers` and `ssl_context` anew for each request.
    """

    headers: list[tuple[str, str]]
    ssl_context: ssl.SSLContext

    def __init__(self, kubeconfig: Path | str | None = None, context: str | None = None) -> None:
        self._context = context
        in_cluster = not kubeconfig and not context and "KUBERNETES_SERVICE_HOST" in os.environ
        self._kubeconfig = None if in_cluster else _path(kubeconfig)
        self._certificates: list[bytes] | None = None
        self._issued: _Issued | None = None
        self._awaited = "its source"
        self._loaded_at = time.monotonic()
        self._start_loading()
        loaded = self._await_first_load()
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
        merged = KubeConfigMerger(self._kubeconfig).config
        chosen = KubeConfigLoader(merged, self._context).current_context
        return str(chosen["context"].get("namespace") or "default")

    def refresh(self, *, was_rejected: bool = False) -> None:
        """Read everything again, or keep what we have. A slow load goes on after it returns.

        An exec plugin is run again only if what it gave was rejected, or is about to expire.
        """
        self._loaded_at = now = time.monotonic()
        if was_rejected:
            self._issued = None
        if self._loading.done():
            self._start_loading(self.server)
        elif now - self._began_at >= _patience_seconds():
            log.warning("keeping the old credentials: %s", self._overdue())
            self._start_loading(self.server)
        seconds = _REJECTED_SECONDS if was_rejected else _REFRESH_SECONDS
        wait([self._loading], max(self._began_at + seconds - now, 0))

    def _start_loading(self, server: str = "") -> None:
        loading: Future[Any] = Future()

        def load() -> None:
            try:
                loading.set_result(self._load(server))
            except BadCredentials as error:
                if server:
                    log.warning("keeping the old credentials: %s", error)
                loading.set_exception(error)

        self._loading, self._began_at = loading, time.monotonic()
        # An executor's thread would be waited for at exit.
        threading.Thread(target=load, daemon=True).start()

    def _await_first_load(self) -> Any:
        if not wait([self._loading], _QUIET_SECONDS).done:
            log.warning("still waiting for credentials from %s", self._awaited)
            if not wait([self._loading], _patience_seconds() - _QUIET_SECONDS).done:
                raise self._overdue()
        return self._loading.result()

    def _overdue(self) -> BadCredentials:
        return self._bad(f"{self._awaited} gave no credentials in {_patience_seconds():.0f} s")

    def _bad(self, cause: str) -> BadCredentials:
        source = f"kubeconfig {self._kubeconfig}" if self._kubeconfig else "service account"
        return BadCredentials(f"cannot use the {source}: {cause}")

    def _load(self, server: str) -> Any:
        try:
            loaded, user = self._read()
            address = urlsplit(loaded.host)
            if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
                example = "https://host:6443"
                raise ValueError(f"its server {loaded.host!r} is not a URL such as {example}")
            # As after `kubectl config use-context`. One cluster must never get another's token.
            if server and loaded.host != server:
                raise ValueError(f"it now names the server {loaded.host}, not {server}")
            self._adopt(loaded, impersonation_headers(user))
        # The loader checks no types, so a file of the wrong shape can raise almost anything.
        except Exception as error:
            raise self._bad(_cause(error)) from error
        return loaded

    def _read(self) -> tuple[Any, dict[str, Any]]:
        """The client's configuration, and the user's entry in the kubeconfig."""
        loaded = client.Configuration(host="")
        if self._kubeconfig is None:
            config.load_incluster_config(loaded, try_refresh_token=False)
            return loaded, {}
        if (merged := KubeConfigMerger(self._kubeconfig).config) is None:
            raise ValueError("there is no such file; name one with --kubeconfig")
        loader: Any = KubeConfigLoader(merged, self._context, config_base_path=None)
        user = loader._user.value if loader._user else {}
        if not user.get("exec"):
            loader.load_and_set(loaded)
            return loaded, user
        issued, entries = self._issued, (user, loader._cluster.value)
        lasts = issued and issued.expires_at > time.time() + 2 * _FRESH_SECONDS
        if issued and lasts and issued.entries == entries:
            return issued.loaded, user
        self._awaited = f"the exec plugin {user['exec'].get('command')!r}"
        loader.load_and_set(loaded)
        # The client logs why a plugin failed, and would go on as nobody.
        if not loaded.api_key and not loaded.cert_file:
            raise ValueError(f"{self._awaited} failed")
        expires_at = loader.expiry.timestamp() if hasattr(loader, "expiry") else math.inf
        self._issued = _Issued(entries, loaded, expires_at)
        return loaded, user

    def _adopt(self, loaded: Any, impersonation: list[tuple[str, str]]) -> None:
        files = (loaded.ssl_ca_cert, loaded.cert_file, loaded.key_file)
        certificates = [Path(file).read_bytes() for file in files if file]
        # A new context means new connections, so the old one stays while its files do.
        if certificates != self._certificates:
            self.ssl_context, self._certificates = _ssl_context(loaded), certificates
        token = " ".join(loaded.api_key.get("BearerToken", "").split())
        login = [("Authorization", token)] if token else []
        self.headers = [*HEADERS.items(), *login, *impersonation]


def context_names(kubeconfig: Path | str | None) -> list[str]:
    try:
        return [each["name"] for each in config.list_kube_config_contexts(_path(kubeconfig))[0]]
    except Exception as error:
        raise BadCredentials(f"cannot use the kubeconfig: {_cause(error)}") from error


def _patience_seconds() -> float:
    """At a terminal, somebody may be logging in."""
    return _LOGIN_SECONDS if os.isatty(0) or os.isatty(1) else _PATIENCE_SECONDS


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
