"""Whom a pod or a template runs as. A *stamp* is the value of its `user.info` annotation.

A stamp that the caller may not write is replaced rather than refused, because copies carry one:
a saved pod, `kubectl rollout undo`, `kubectl create job --from`.
"""

from core.model import keys
from core.model.errors import InvalidInput, quoted
from core.model.objects import Meta
from core.model.users import User, format_user, parse_user, user_of
from webhook.callers import Caller


def stamp_on_creation(meta: Meta, caller: Caller) -> dict[str, str]:
    """The annotations to set. Raises `InvalidInput` if a trusted caller's stamp is unreadable."""
    if caller.settings.bypass_auth:
        return {}
    if (written := meta.annotations.get(keys.USER_INFO)) and caller.may_name_users:
        try:
            parse_user(written)
        except InvalidInput as error:
            raise InvalidInput(f"annotation {keys.USER_INFO}: {error}") from None
        return {}
    return {keys.USER_INFO: format_user(User(caller.info.username, caller.info.groups))}


def stamp_on_edit(old: Meta, new: Meta, caller: Caller, *, takes_over: bool) -> dict[str, str]:
    """`takes_over` says that the edit changes what runs or where it queues.

    Any other edit keeps the old stamp, even if it leaves it out. A new one would roll out a
    Deployment, and a Job's template cannot change at all.
    """
    before, written = old.annotations.get(keys.USER_INFO), new.annotations.get(keys.USER_INFO)
    if not before or caller.settings.bypass_auth:
        return stamp_on_creation(new, caller)
    if caller.may_name_users:
        is_new = bool(written) and written != before
    else:
        is_new = takes_over or (written != before and user_of(new).name == caller.info.username)
    return stamp_on_creation(new, caller) if is_new else {keys.USER_INFO: before}


def stamp_warnings(sent: Meta, stamp: dict[str, str], old: Meta | None = None) -> list[str]:
    """Tells the caller if it will not run as the user that they sent, or else that it ran as."""
    named = next(
        (each for each in (sent, old) if each and keys.USER_INFO in each.annotations), None
    )
    if named is None or keys.USER_INFO not in stamp:
        return []
    expected, actual = user_of(named).name, user_of(Meta(annotations=stamp)).name
    return [] if expected == actual else [f"this runs as {quoted(actual)}, not {quoted(expected)}"]
