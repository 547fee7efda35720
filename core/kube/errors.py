"""What can go wrong between us and the API server. No HTTP library's error travels further up."""

import os
import ssl

_MESSAGE_CHARACTERS = 500


class KubeError(Exception):
    """Its text names the cause, and is fit to show to a user."""


class BadCredentials(KubeError):
    """The kubeconfig or the service account's files cannot be used."""


class Unreachable(KubeError):
    """No whole answer came. Unless `sent` is false, a write may have landed, or may yet."""

    def __init__(self, message: str, *, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


class ApiError(KubeError):
    """The API server answered, and not with success."""

    def __init__(self, status: int, message: str, retry_after_seconds: float = 0) -> None:
        self.status = status
        self.message = " ".join(message[:_MESSAGE_CHARACTERS].split())
        self.retry_after_seconds = retry_after_seconds
        super().__init__(f"the API server answered {status}: {self.message}")


def may_have_landed(error: KubeError) -> bool:
    """Whether a write that failed like this has an unknown outcome."""
    if isinstance(error, ApiError):
        return error.status >= 500 or error.status == 408
    return isinstance(error, Unreachable) and error.sent


def is_refusal(error: KubeError) -> bool:
    """Whether the server considered the request and said no."""
    return (
        isinstance(error, ApiError) and error.status < 500 and error.status not in (401, 408, 429)
    )


def status_of(error: KubeError) -> int | None:
    return error.status if isinstance(error, ApiError) else None


def cause_of(error: Exception) -> str:
    """What lies behind an HTTP library's error."""
    cause = error.__cause__ or error
    if (
        isinstance(cause, OSError)
        and not isinstance(cause, ssl.SSLError)
        and (cause.errno or 0) > 0
    ):
        return os.strerror(cause.errno or 0)
    return " ".join(str(cause).split())
