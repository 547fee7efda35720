"""`submitacl` and `adminacl`: a list of users, a space, and a list of groups."""

from core.config.documents import as_text
from core.config.findings import Fields, Kind, Place
from core.config.names import is_name_among, not_a_name
from core.config.partition import EVERYONE, Acl
from core.model.errors import quoted

_NOBODY = Acl()
_DROPPED_BY_YUNIKORN = {"users": frozenset(":#/"), "groups": frozenset(":.")}


def read_acl(queue: Fields) -> Acl:
    acl = _NOBODY
    for key in ("submitacl", "adminacl"):
        text = queue.get(key, as_text, "")
        lists = text.split()
        if not lists:
            continue
        place = queue.place.at(key)
        if text[0].isspace() and lists != [EVERYONE]:
            lists.insert(0, "")
        users, groups, *rest = *lists, ""
        if any(rest):
            place.error(f"{quoted(text)} is not of the form 'user1,user2 group1,group2'")
            continue
        if text.count(" ") > 1:
            place.report(Kind.DIFFERS, "extra spaces are ignored; YuniKorn fails on them")
        if users.endswith(",") and groups:
            place.report(Kind.WARNING, f"{quoted(groups)} follows a space, so it names groups")
        acl = Acl(
            acl.users | _names("users", users, place), acl.groups | _names("groups", groups, place)
        )
    return acl


def _names(kind: str, text: str, place: Place) -> set[str]:
    if text == EVERYONE:
        return {EVERYONE}
    names = set()
    for name in filter(None, text.split(",")):
        if not is_name_among(kind, name):
            place.report(Kind.WARNING, f"{not_a_name(kind, name)}, and admits no one")
            continue
        names.add(name)
        if not _DROPPED_BY_YUNIKORN[kind].isdisjoint(name):
            place.report(Kind.DIFFERS, f"{quoted(name)} is admitted; YuniKorn drops that name")
    return names
