"""Who a pod runs as."""

import msgspec

from core.model import keys
from core.model.errors import InvalidInput, quoted
from core.model.objects import Meta, Value

NOBODY = "nobody"


class User(Value, frozen=True):
    """Also the JSON of the `user.info` annotation."""

    name: str = msgspec.field(default="", name="user")
    groups: tuple[str, ...] | None = None

    @property
    def member_of(self) -> tuple[str, ...]:
        """With no groups given, a user is in one group of their own name."""
        return self.groups or (self.name,)


def parse_user(text: str) -> User:
    try:
        return msgspec.json.decode(text, type=User)
    except (msgspec.DecodeError, RecursionError):
        raise InvalidInput(
            f'{quoted(text)} is not of the form {{"user": "name", "groups": ["group"]}}'
        ) from None


def format_user(user: User) -> str:
    return msgspec.json.encode(user).decode()


def user_of(meta: Meta, annotation: str = keys.USER_INFO) -> User:
    if text := meta.annotations.get(annotation):
        try:
            user = parse_user(text)
        except InvalidInput:
            return User(NOBODY)
        return user if user.name else User(NOBODY)
    return User(meta.labels.get(keys.USERNAME) or NOBODY)
