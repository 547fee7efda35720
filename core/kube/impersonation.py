"""A kubeconfig user's `as` fields, as the headers that kubectl sends for them."""

from collections.abc import Mapping
from urllib.parse import quote

import msgspec


class _User(msgspec.Struct, rename="kebab"):
    name: str | None = msgspec.field(default=None, name="as")
    as_uid: str | None = None
    as_groups: list[str] | None = None
    as_user_extra: dict[str, list[str] | None] | None = None


def impersonation_headers(entry: Mapping[str, object]) -> list[tuple[str, str]]:
    """A name may come several times. Raises `ValueError` for fields that cannot be honoured."""
    user = msgspec.convert(entry, _User)
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups or ()]
    for key, values in (user.as_user_extra or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", each) for each in values or ()]
    if user.name:
        headers.append(("Impersonate-User", user.name))
    elif headers:
        raise ValueError("its user has as-uid, as-groups or as-user-extra, which need as")
    for _, value in headers:
        # The API server trims a header, and takes an empty name to mean no impersonation.
        if not value.isprintable() or (value and not value.strip()):
            raise ValueError(f"{value!r} cannot be impersonated: it is blank or not printable")
    return headers
