"""What a parsed selector may contain, and the most that one run of it can cost.

The CEL library is native code. It has no limit on memory or time, and some of its functions crash
the process or read files. Kubernetes' own limit is no guard, since it prices another evaluator. So
only the functions listed here are admitted, and every value's size is bounded before any is made.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from core.model.errors import InvalidInput, quoted

# Costs are in units of about 30 ns, and sizes in bytes.
_MOST_COST = 2**22
_MOST_SIZE = 2**22
_MOST_LEVELS = 16
_STEP = 8
_CALL_TO_PYTHON = 200
_WORD = 8
# The library ends a run after this many turns of all its loops together.
_MOST_TURNS = 10_000

_LOGIC = {"_&&_", "_||_", "!_", "@not_strictly_false", "hasValue"}
_SCANS = {"_<_", "_<=_", "_>_", "_>=_", "@in", "_-_", "-_", "_*_", "_/_", "_%_", "size"}
_SCANS |= {"startsWith", "endsWith", "int", "uint", "double", "bool"}
_LOOKUPS = {"_[_]", "_[?_]", "_?._"}
_CHOICES = {"_?_:_", "dyn", "or", "orValue", "value", "of", "ofNonZeroValue", "none"}
_CHOICES |= {"optional.of", "optional.none"}
_EDITS = {"string", "lowerAscii", "upperAscii", "trim", "substring", "charAt", "reverse"}
_SEARCHES = {"contains", "indexOf", "lastIndexOf"}
_NAMESPACES = ("optional", "strings")

# A Unicode class takes a thousand times longer to compile than its length suggests.
_COSTLY_PATTERN = re.compile(rb"[^ -~]|\\[pPQx0-7]")
_REPEAT = re.compile(rb"([0-9]{1,4}),?\}")
_MOST_REPEATS = 1000
# A pattern is compiled anew for each match, which takes as long as reading a text of this size.
_COMPILING = 400


class _Level(NamedTuple):
    size: int
    # How many items it has, if it is a list or a map.
    items: int = 0


# The most that a value can be, then any of its items or keys, then any of theirs, and so on.
_Bound = tuple[_Level, ...]
_SCALAR: _Bound = (_Level(_WORD),)
# A device has 32 attributes and capacities at most. A quantity is the longest of them.
_TEXT: _Bound = (_Level(80),)
_VALUES = _Level(32 * 3 * _TEXT[0].size, 32)


class Costs(NamedTuple):
    of_reading: int
    of_a_run: int


def vet(parsed: bytes, own_functions: set[str], domains: int) -> Costs:
    """`parsed` is a `cel.expr.ParsedExpr` in an `Any`. Raises `InvalidInput` if it may not run."""
    attributes = _Level(_VALUES.size + domains * _TEXT[0].size, _VALUES.items + domains)
    device = (_Level(attributes.size * 4, 6), attributes, _VALUES, *_TEXT)
    walk = _Walk(own_functions, device)
    try:
        walk.bound(_fields(_fields(parsed)[2][0])[2][0], {"device": device}, 1)
    except RecursionError:
        raise InvalidInput("a selector is nested too deeply") from None
    return Costs(walk.parts * 2 * _CALL_TO_PYTHON, walk.cost)


class _Walk:
    """The numbers that it matches and looks up are those of `cel/expr/syntax.proto`."""

    def __init__(self, own_functions: set[str], device: _Bound) -> None:
        self.parts = self.cost = 0
        self._own_functions = own_functions
        self._device = device

    def bound(self, expression: bytes, names: Mapping[str, _Bound], turns: int) -> _Bound:
        """Of an expression that is run so many times."""
        kind, part = _kind_of(expression)
        cost = 0
        match kind:
            case 3 if not part[7]:
                found: _Bound = (_Level(_WORD + sum(map(len, part[6]))),)
            case 4:
                name = part[1][0].decode()
                if name not in names and name not in _NAMESPACES:
                    raise _lacking(name)
                found = names.get(name, _SCALAR)
            case 5:
                whole = self.bound(part[1][0], names, turns)
                found = _TEXT if whole is self._device and part[2] == [b"driver"] else _item(whole)
            case 6:
                found, cost = self._call(part, names, turns)
            case 7:
                found = _holding([self.bound(each, names, turns) for each in part[1]])
            case 8 if not part[1]:
                pairs = (entry[3] + entry[4] for entry in map(_fields, part[2]))
                found = _holding([self.bound(e, names, turns) for pair in pairs for e in pair])
                cost = found[0].size // _WORD
            case 9:
                found, cost = self._loop(part, names, turns)
            case _:
                raise _lacking("bytes" if kind == 3 else b"".join(part[1]).decode())
        self.parts += 1
        self.cost += (_STEP + cost) * turns
        if self.cost > _MOST_COST or found[0].size > _MOST_SIZE or len(found) > _MOST_LEVELS:
            raise InvalidInput("a selector could cost too much to run on even one device")
        return found

    def _loop(
        self, part: Mapping[int, list[Any]], names: Mapping[str, _Bound], turns: int
    ) -> tuple[_Bound, int]:
        """Every macro becomes one. Each turn adds at most one step's worth to what it gathers."""
        (item,), (over,), (total,), (start,), (test,), (step,), (result,) = (
            part[number] for number in range(1, 8)
        )
        source, first = self.bound(over, names, turns), self.bound(start, names, turns)
        count = min(source[0].items, _MOST_TURNS)
        inner = {**names, total.decode(): first, item.decode(): _item(source)}
        inner_turns = min(turns * max(count, 1), _MOST_TURNS)
        self.bound(test, inner, inner_turns)
        last = self.bound(step, inner, inner_turns)
        if count:
            first = (_Level(last[0].size * count, last[0].items * count), *last[1:])
        copying = count * first[0].items // 2
        return self.bound(result, {**names, total.decode(): first}, turns), copying

    def _call(
        self, part: Mapping[int, list[Any]], names: Mapping[str, _Bound], turns: int
    ) -> tuple[_Bound, int]:
        name, operands = part[2][0].decode(), part[1] + part[3]
        given = [self.bound(each, names, turns) for each in operands] or [_SCALAR]
        sizes = [each[0].size for each in given]
        first, rest = sizes[0], sum(sizes[1:])
        found, work = _SCALAR, first + rest
        if name in _LOGIC:
            work = 0
        elif name in ("_==_", "_!=_"):
            work = min(sizes)
        elif name in _LOOKUPS:
            found, work = _item(given[0]), rest
        elif name in _CHOICES:
            found, work = _largest(given), 0
        elif name in _EDITS:
            found = _largest([*given, _TEXT])
        elif name in self._own_functions:
            found, work = (_Level(work + _TEXT[0].size),), (work + _CALL_TO_PYTHON) * _WORD
        elif name == "_+_":
            found = (_Level(work, sum(each[0].items for each in given)), *_largest(given)[1:])
        elif name in _SEARCHES:
            work = first * rest // _WORD
        elif name == "split":
            found, work = (_Level(first * (_WORD + 1), first), _Level(first)), first * (rest + 64)
        elif name in ("replace", "quote"):
            found = (_Level(work := first * rest),)
        elif name == "join":
            found = (_Level(work := first + given[0][0].items * rest),)
        elif name == "matches" and len(operands) == 2:
            work = (first + _COMPILING) * _pattern_size(operands[1])
        elif name not in _SCANS:
            raise _lacking(name)
        return found, work // _WORD


def _pattern_size(expression: bytes) -> int:
    """With its repeats written out."""
    kind, constant = _kind_of(expression)
    if kind != 3 or _COSTLY_PATTERN.search(pattern := b"".join(constant[6])):
        raise InvalidInput(
            r"a selector's pattern must be a literal in plain ASCII, without \p, \Q or \x"
        )
    repeats = [int(each) or 1 for each in _REPEAT.findall(pattern)]
    if b"){" in pattern:
        return (len(pattern) + 1) * min(prod(repeats), _MOST_REPEATS)
    return len(pattern) + 1 + sum(repeats)


def _kind_of(expression: bytes) -> tuple[int, Mapping[int, list[Any]]]:
    fields = _fields(expression)
    kind = max(fields)
    return kind, _fields(fields[kind][0])


def _fields(message: bytes) -> Mapping[int, list[Any]]:
    fields = defaultdict(list)
    unknown: Any = UnknownFieldSet(Empty.FromString(message))
    for each in unknown:
        fields[each.field_number].append(each.data)
    return fields


def _item(bound: _Bound) -> _Bound:
    return bound[1:] or _SCALAR


def _largest(bounds: list[_Bound]) -> _Bound:
    levels = zip_longest(*bounds, fillvalue=_SCALAR[0])
    return tuple(_Level(max(e.size for e in each), max(e.items for e in each)) for each in levels)


def _holding(items: list[_Bound]) -> _Bound:
    return (_Level(_WORD + sum(each[0].size for each in items), len(items)), *_largest(items))


def _lacking(name: str) -> InvalidInput:
    return InvalidInput(f"a selector uses {quoted(name)}, which Corral lacks")
