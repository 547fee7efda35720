"""Renders the chart with the real helm. Run as a module, it rewrites install.yaml."""

import os
import subprocess
import sys

from core.sandbox.binaries import tool
from core.sandbox.shipped import manifests_dir

CHART = manifests_dir() / "helm"
INSTALL_YAML = manifests_dir() / "install.yaml"
HEADER = (
    "# Rendered from manifests/helm by scripts/render-manifests. Edit the chart, not this file.\n"
)


class HelmError(Exception):
    pass


def helm(*args, kubeconfig=os.devnull, stdin=None):
    """Runs helm on that kubeconfig alone, whatever cluster the environment points it at."""
    env = {key: value for key, value in os.environ.items() if not key.startswith("HELM_")}
    done = subprocess.run(
        [tool("helm"), *args],
        env=env | {"KUBECONFIG": str(kubeconfig)},
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise HelmError(done.stderr or done.stdout)
    return done.stdout


def render_install_yaml():
    flags = ["--namespace=corral", "--set=renderNamespace=true"]
    return HEADER + helm("template", "corral", CHART, *flags)


if __name__ == "__main__":
    try:
        INSTALL_YAML.write_text(render_install_yaml())
    except HelmError as error:
        sys.exit(str(error))
    print(f"Rendered {INSTALL_YAML}")
