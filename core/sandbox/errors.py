"""The error that the sandbox raises."""


class SandboxError(Exception):
    """Something could not be installed, started or waited for. The message says what and why."""
