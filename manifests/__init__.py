"""The Helm chart, install.yaml and the examples: a package so that the wheel carries them."""
