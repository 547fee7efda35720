"""The CEL environment of device selectors. Importing this module loads the CEL library.

Functions written in Python cannot return types of their own, so a quantity or a version is bytes:
a letter for its type, then one spelling for each value, which makes `==` work.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from core.model.devices import Attribute, Device
from core.model.errors import InvalidInput, quoted
from core.model.quantity import parse_millis
from core.placement.devices.vetting import vet

_NUMBER = r"(?:0|[1-9][0-9]{0,18})"
_WORDS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_WORDS})?)(?:\+{_WORDS})?")
_DOMAIN = re.compile(r"""["']([a-z0-9.-]{1,63})["']""")
_TEXT_OR_LOOKUP = re.compile(
    r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\b(device\s*\.\s*(?:attributes|capacity))(?=\s*\[)"""
)
_DECORATION = re.compile(r"^(?:[A-Z_]+: |<input>:\S+ )*| \[[A-Z_]+\]$")
_MESSAGE_CHARACTERS = 200


class Program:
    """Raises `InvalidInput` for an expression that it cannot compile, or may not run."""

    def __init__(self, expression: str) -> None:
        # To Kubernetes, looking up an unknown domain gives an empty map, yet `in` does not find it.
        # So lookups go to a second map, which has every domain that the expression spells out.
        self._domains = _DOMAIN.findall(expression)
        text = _TEXT_OR_LOOKUP.sub(lambda found: found[0] + "OrEmpty" * bool(found[1]), expression)
        try:
            # The API server has checked the types, which can take exponential time.
            self._compiled = _ENVIRONMENT.compile(text, disable_check=True)
            parsed = self._compiled.serialize()
        except (RuntimeError, ValueError) as error:
            raise InvalidInput(f"a selector cannot be compiled: {_plain(error)}") from error
        self.costs = vet(parsed, set(_FUNCTIONS), len(self._domains))

    def run(self, driver: str, device: Device) -> bool | str:
        """A string says why there is no answer."""
        try:
            fields: dict[str, Any] = {
                "driver": driver,
                "allowMultipleAllocations": device.allow_multiple_allocations,
            }
            for field, values in (
                ("attributes", ((k, _attribute(v)) for k, v in device.attributes.items())),
                ("capacity", ((k, _quantity(v.value)) for k, v in device.capacity.items())),
            ):
                fields[field] = known = _by_domain(driver, values)
                fields[f"{field}OrEmpty"] = {name: {} for name in self._domains} | known
            result = self._compiled.eval(data={"device": fields})
            if result.type() == cel.Type.BOOL:
                return bool(result.value())
            is_error = result.type() == cel.Type.ERROR
            return _plain(result.value()) if is_error else "its result is not a boolean"
        except (InvalidInput, RuntimeError, ValueError) as error:
            return _plain(error)


def _plain(error: object) -> str:
    return _DECORATION.sub("", str(error).partition("\n")[0])[:_MESSAGE_CHARACTERS]


def _by_domain(driver: str, values: Iterable[tuple[str, object]]) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for qualified, value in values:
        domain, _, name = qualified.rpartition("/")
        domains.setdefault(domain or driver, {})[name] = value
    return domains


def _attribute(value: Attribute) -> object:
    if value.version is not None:
        return _version(value.version)
    return next((v for v in (value.string, value.integer, value.boolean) if v is not None), None)


def _quantity(text: str) -> bytes:
    return b"q%d" % (-parse_millis(text[1:]) if text.startswith("-") else parse_millis(text))


def _version(text: str) -> bytes:
    if not (found := _VERSION.fullmatch(text)):
        raise InvalidInput(f"{quoted(text)} is not a semantic version")
    return b"v" + found[1].encode()


def _millis(value: bytes) -> int:
    if not value.startswith(b"q"):
        raise InvalidInput("a quantity was expected")
    return int(value[1:])


def _precedence(value: bytes) -> tuple[Any, ...]:
    """A pre-release comes before its release, and in it numbers come before words."""
    if not value.startswith(b"v"):
        raise InvalidInput("a version was expected")
    release, _, early = value[1:].decode().partition("-")
    words = [(0, int(word)) if word.isdigit() else (1, word) for word in early.split(".")]
    return *map(int, release.split(".")), not early, words


def _compare(left: bytes, right: bytes) -> int:
    rank: Callable[[bytes], Any] = _millis if left.startswith(b"q") else _precedence
    return int(rank(left) > rank(right)) - int(rank(left) < rank(right))


def _is_integer(value: bytes) -> bool:
    return _millis(value) % 1000 == 0 and abs(_millis(value) // 1000) < 2**63


def _as_integer(value: bytes) -> int:
    if not _is_integer(value):
        raise InvalidInput("the quantity is not an integer")
    return _millis(value) // 1000


def _sum(sign: int) -> Callable[[bytes, bytes | int], bytes]:
    return lambda a, b: (
        b"q%d" % (_millis(a) + sign * (b * 1000 if isinstance(b, int) else _millis(b)))
    )


def _accepts(parse: Callable[[str], bytes]) -> Callable[[str], bool]:
    def test(text: str) -> bool:
        try:
            return bool(parse(text))
        except InvalidInput:
            return False

    return test


_TEXT, _OURS, _INT, _BOOL = cel.Type.STRING, cel.Type.BYTES, cel.Type.INT, cel.Type.BOOL
_ONE, _TWO = [[_OURS]], [[_OURS, _OURS]]
_FUNCTIONS: dict[str, tuple[Callable[..., object], list[list[cel.Type]], cel.Type]] = {
    "quantity": (_quantity, [[_TEXT]], _OURS),
    "isQuantity": (_accepts(_quantity), [[_TEXT]], _BOOL),
    "semver": (_version, [[_TEXT]], _OURS),
    "isSemver": (_accepts(_version), [[_TEXT]], _BOOL),
    "compareTo": (_compare, _TWO, _INT),
    "isGreaterThan": (lambda a, b: _compare(a, b) > 0, _TWO, _BOOL),
    "isLessThan": (lambda a, b: _compare(a, b) < 0, _TWO, _BOOL),
    "add": (_sum(+1), [*_TWO, [_OURS, _INT]], _OURS),
    "sub": (_sum(-1), [*_TWO, [_OURS, _INT]], _OURS),
    "isInteger": (_is_integer, _ONE, _BOOL),
    "asInteger": (_as_integer, _ONE, _INT),
    "asApproximateFloat": (lambda a: _millis(a) / 1000, _ONE, cel.Type.DOUBLE),
    "major": (lambda a: _precedence(a)[0], _ONE, _INT),
    "minor": (lambda a: _precedence(a)[1], _ONE, _INT),
    "patch": (lambda a: _precedence(a)[2], _ONE, _INT),
}


def _functions() -> Iterator[cel.FunctionDecl]:
    for name, (function, signatures, result) in _FUNCTIONS.items():
        overloads = [
            cel.Overload(f"{name}_{place}", result, given, given[0] == _OURS, function)
            for place, given in enumerate(signatures)
        ]
        yield cel.FunctionDecl(name, overloads)


_ENVIRONMENT = cel.NewEnv(
    variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
    extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
    functions=list(_functions()),
)
