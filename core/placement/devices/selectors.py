"""One CEL expression, with its answers remembered and its cost counted.

Devices that agree in all that an expression reads get one answer, so the usual selector is run a
few times for a whole cluster. `vetting` bounds the cost of one run, and callers the sum.
"""

import re
from collections.abc import Hashable

from core.model.devices import Device
from core.model.errors import InvalidInput

# In the units of `vetting`. It is about a second's work.
BUDGET = 2**25
# Even an answer that is remembered takes time to find.
LOOKUP = 16
TOO_COSTLY = "its selectors cost too much to run on all the cluster's devices"

_MOST_CHARACTERS = 10 * 1024
_MOST_ANSWERS = 2**16
_PLAIN_READ = re.compile(
    r"""\bdevice\.(?:driver|(attributes|capacity)\[["']([a-z0-9.-]+)["']\]\.\??(\w+))\b(?!\s*\()"""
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
        # By all its runs so far.
        self.spent = 0
        # The attributes and capacities that it reads, or `None` if that is not plain to see.
        self._reads: tuple[list[str], list[str]] | None = None
        if "device" not in _PLAIN_READ.sub("", expression):
            self._reads = [], []
            for field, domain, name in dict.fromkeys(_PLAIN_READ.findall(expression)):
                if field:
                    self._reads[field == "capacity"].extend((name, f"{domain}/{name}"))

    def accepts(self, driver: str, device: Device) -> bool | str:
        """A string says why there is no answer."""
        key: Hashable
        if self._reads is None:
            values = *device.attributes.items(), *device.capacity.items()
            key = driver, device.allow_multiple_allocations, values
        else:
            attributes, capacities = self._reads
            key = (
                driver,
                *map(device.attributes.get, attributes),
                *map(device.capacity.get, capacities),
            )
        answer = self._answers.get(key)
        if answer is None:
            self.spent += self._cost
            if len(self._answers) >= _MOST_ANSWERS:
                self._answers.clear()
            answer = self._answers[key] = self._program.run(driver, device)
        return answer
