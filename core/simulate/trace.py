"""A trace: a CSV of what arrives when and runs for how long, however a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from core.config import values
from core.config.documents import as_flag
from core.config.quotas import resource_name
from core.model.errors import InvalidInput, quoted
from core.model.resources import amounts_of

MAX_BYTES = 64 * 2**20
MAX_PODS = 500_000
MAX_DAYS = 1000
GPU = "nvidia.com/gpu"

_REQUIRED = ("arrival", "duration")
_TOTALS = ("total", "grand total", "subtotal", "sum")
_ROWS_ABOVE_HEADER = 20
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?|\.[0-9]+")
_CLOCK = re.compile(r"([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.])[0-9]{3}(?![0-9])")
_WHOLE = re.compile(r"([+-]?[0-9]{1,10})(\.0*)?")


@dataclass(frozen=True, slots=True)
class Arrival:
    row: int
    request: dict[str, str]
    arrival: float  # In seconds after the first, as is the duration.
    duration: float
    name: str = ""
    namespace: str = "default"
    queue: str = ""
    user: str = ""
    groups: tuple[str, ...] = ()
    priority: int = 0
    pods: int = 1
    gang: bool = False


@dataclass(frozen=True, slots=True)
class Trace:
    arrivals: list[Arrival]
    warnings: list[str]


def read_trace(text: str) -> Trace:
    """Raises `InvalidInput`, naming the row and the column."""
    delimiter = _delimiter(text)
    rows = _rows(text, delimiter)
    header = next(cells for _, cells in rows if _is_header(cells))
    columns, unread = _columns(header)
    arrivals, dated, pods = [], set(), 0
    for number, cells in rows:
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InvalidInput(f"row {number} has more cells than the header has names")
        if cells[0].lower().rstrip(":s") in _TOTALS:
            raise InvalidInput(f"row {number} looks like totals; remove it, or rename it")
        given = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
        arrivals.append(_arrival(number, given, delimiter))
        dated.add(bool(_DATE.match(given["arrival"])))
        if len(dated) > 1:
            raise InvalidInput(f"row {number}, arrival: the column mixes dates and seconds")
        if (pods := pods + arrivals[-1].pods) > MAX_PODS:
            raise InvalidInput(f"row {number}: there are more pods than the limit of {MAX_PODS}")
    if not arrivals:
        raise InvalidInput("there are no rows below the header")
    arrivals.sort(key=lambda each: each.arrival)
    first, last = arrivals[0].arrival, arrivals[-1]
    if last.arrival - first > MAX_DAYS * 86400:
        raise InvalidInput(f"row {last.row}, arrival: over {MAX_DAYS} days after the first")
    warnings = [f"the column {quoted(name)} is not read" for name in unread]
    return Trace([replace(each, arrival=each.arrival - first) for each in arrivals], warnings)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number = 0
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InvalidInput(f"row {number + 1}: {error}") from None


def _delimiter(text: str) -> str:
    for delimiter in ",;\t|":
        if any(_is_header(row) for _, row in islice(_rows(text, delimiter), _ROWS_ABOVE_HEADER)):
            return delimiter
    raise InvalidInput("no row near the top names the columns arrival and duration")


def _is_header(cells: list[str]) -> bool:
    return {cell.lower() for cell in cells}.issuperset(_REQUIRED)


def _columns(header: list[str]) -> tuple[list[str], list[str]]:
    """What each column is read as, if anything, and the names of those that are not."""
    columns: list[str] = []
    for written in header:
        name = written.lower()
        if name == "gpu":
            name = GPU
        elif "/" in name or name in ("cpu", "vcore", "memory", "ephemeral-storage"):
            name = resource_name(name)
        elif name not in _READERS:
            name = ""
        if name and name in columns:
            raise InvalidInput(f"the header names the column {name} twice")
        columns.append(name)
    unread = [written for written, name in zip(header, columns, strict=True) if not name]
    if set(filter(None, columns)) <= _READERS.keys():
        raise InvalidInput("the header names no resource, such as cpu, memory or gpu")
    return columns, list(filter(None, unread))


def _arrival(row: int, cells: dict[str, str], delimiter: str) -> Arrival:
    fields: dict[str, Any] = {}
    request: dict[str, str] = {}
    for name in dict.fromkeys((*_REQUIRED, *cells)):
        try:
            if name not in cells:
                raise InvalidInput("it is empty")
            text = cells[name] if name in _TEXTS else _with_a_point(cells[name], delimiter)
            if name in _READERS:
                fields[name] = _READERS[name](text)
            else:
                request[name] = _quantity(name, text)
        except InvalidInput as error:
            raise InvalidInput(f"row {row}, {name}: {error}") from None
    return Arrival(row, request, **fields)


def _with_a_point(text: str, delimiter: str) -> str:
    """Spreadsheets that separate cells with semicolons write 1,5 for 1.5, and 1.500 for 1500."""
    if (grouped := _GROUPED.match(text)) and (grouped[1] == "," or delimiter == ";"):
        raise InvalidInput(f"{quoted(text)} could have a thousands or a decimal separator")
    return text.replace(",", ".") if text.count(",") == 1 else text


@lru_cache(maxsize=1024)
def _quantity(name: str, text: str) -> str:
    text = re.sub(r"\s+(?=[A-Za-z]+\Z)", "", text)
    try:
        amount = amounts_of({name: text})[name]
    except InvalidInput as error:
        raise InvalidInput(str(error).removeprefix(f"{name}: ")) from None
    if name == "memory" and 0 < amount < 2**20:
        raise InvalidInput(f"{quoted(text)} is {amount} bytes; add a unit, such as Mi or Gi")
    return text


def _seconds(text: str) -> float:
    if _NUMBER.fullmatch(text):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    try:
        return 0 if re.fullmatch("0+[smh]", text) else values.duration_seconds(text)
    except InvalidInput:
        raise InvalidInput(f"{quoted(text)} is not a time such as 90, 1h30m or 1:30:00") from None


def _moment(text: str) -> float:
    if not _DATE.match(text):
        return _seconds(text)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidInput(f"{quoted(text)} is not a date such as 2026-01-31 09:30:00") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _duration(text: str) -> float:
    if (seconds := _seconds(text)) > MAX_DAYS * 86400:
        raise InvalidInput(f"{quoted(text)} is over the limit of {MAX_DAYS} days")
    return seconds


def _whole(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (match := _WHOLE.fullmatch(text)) or not least <= int(match[1]) <= most:
            raise InvalidInput(f"{quoted(text)} is not a whole number from {least} to {most}")
        return int(match[1])

    return read


_TEXTS: dict[str, Callable[[str], Any]] = {
    "name": str,
    "namespace": lambda text: values.namespace_name(text.lower()),
    "queue": str,
    "user": str,
    "groups": lambda text: tuple(text.split()),
    "gang": as_flag,
}
_READERS: dict[str, Callable[[str], Any]] = _TEXTS | {
    "arrival": _moment,
    "duration": _duration,
    "priority": _whole(-(2**31), 2**31 - 1),
    "pods": _whole(1, MAX_PODS),
}
