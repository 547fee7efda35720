"""One CEL expression, with its answers remembered and its cost counted.

Devices that agree in all that an expression reads get one answer, so the usual selector is run a
few times for a whole cluster. `vetting` bounds the cost of one run, and callers the sum.
"""

import re
from collections.abc import Hashable, Iterable

from core.model.devices import Device
from core.model.errors import InvalidInput

# In the units of `vetting`. It is about a second's work.
BUDGET = 2**25
# Even an answer that is remembered takes time to find.
LOOKUP = 16
TOO_COSTLY = "its selectors cost too much to run on all the cluster's devices"

# The names of the attributes and capacities that are read, or `None` for all.
Reads = tuple[str, ...] | None

# Handing a device to the library, and each of its values.
_CALL = 250
_VALUE = 80
_PART_OF_A_KEY = 4
_MOST_NAMES = 32
_MOST_CHARACTERS = 10 * 1024
_MOST_ANSWERS = 2**16
_PLAIN_READ = re.compile(
    r"""\bdevice\.(?:driver|(?:attributes|capacity)\[["']([a-z0-9.-]+)["']\]\.\??(\w+))\b(?!\s*\()"""
)
_BINDING = re.compile(
    r"""\bcel\.bind\(\s*(\w+), *device\.(?:attributes|capacity)\[["']([a-z0-9.-]+)["']\]\s*,"""
)


class Selector:
    """Raises `InvalidInput` if it is beyond Corral."""

    def __init__(self, expression: str) -> None:
        # The library takes 15 MB, which only a cluster with device claims should pay.
        from core.placement.devices.cel import Program

        if not expression or len(expression) > _MOST_CHARACTERS:
            raise InvalidInput("a selector is not a CEL expression of at most 10 KiB")
        self._program = Program(expression)
        self._answers: dict[Hashable, bool | str] = {}
        self.cost_of_reading, cost_of_a_run = self._program.costs
        self._cost = len(expression) + cost_of_a_run
        # By all its answers so far: on the expression, and on the size of the devices.
        self.spent = self.overhead = 0
        self.reads = _reads_of(expression)

    def accepts(self, driver: str, device: Device) -> bool | str:
        """A string says why there is no answer."""
        key = seen_of(self.reads, driver, device)
        self.spent += LOOKUP
        self.overhead += len(key) * _PART_OF_A_KEY
        answer = self._answers.get(key)
        if answer is None:
            if (names := self.reads) is not None:
                device = Device(
                    attributes={n: device.attributes[n] for n in names if n in device.attributes},
                    capacity={n: device.capacity[n] for n in names if n in device.capacity},
                )
            self.spent += self._cost
            self.overhead += _CALL + _VALUE * (len(device.attributes) + len(device.capacity))
            if len(self._answers) >= _MOST_ANSWERS:
                self._answers.clear()
            answer = self._answers[key] = self._program.run(driver, device)
        return answer


def _reads_of(expression: str) -> Reads:
    """`None` unless they are plain to see."""
    rest = _BINDING.sub(" ", expression)
    if "device" in _PLAIN_READ.sub("", rest):
        return None
    named = [(domain, name) for domain, name in _PLAIN_READ.findall(rest) if name]
    for variable, domain in set(_BINDING.findall(expression)):
        names = re.findall(rf"\b{variable}\b(?:\.\??(\w+)\b(?!\s*\())?", rest)
        if not all(names):
            return None
        named += [(domain, name) for name in names]
    return together((name, f"{domain}/{name}") for domain, name in named)


def together(several: Iterable[Reads]) -> Reads:
    names: set[str] = set()
    for reads in several:
        if reads is None:
            return None
        names.update(reads)
    return tuple(sorted(names)) if len(names) <= _MOST_NAMES else None


def seen_of(reads: Reads, driver: str, device: Device) -> tuple[Hashable, ...]:
    attributes, capacity = device.attributes, device.capacity
    if reads is None:
        return driver, device.allow_multiple_allocations, *attributes.items(), *capacity.items()
    return driver, *map(attributes.get, reads), *map(capacity.get, reads)
