import subprocess
import sys

import msgspec
import pytest

from core.model.devices import Device
from core.model.errors import InvalidInput
from core.placement.devices import cel
from core.placement.devices.selectors import Selector
from tests.devices.objects import DRIVER, attribute, device

OWN = f'device.attributes["{DRIVER}"]'
MEMORY = f'device.capacity["{DRIVER}"].memory'


def decoded(**attributes):
    return msgspec.convert(device("d", **attributes), Device)


A100 = decoded(
    model="A100", cores=108, mig=False, driver={"version": "1.10.0"}, **{"pci.io/root": "pci0"}
)


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        (f"device.driver == '{DRIVER}'", True),
        (f"{OWN}.model == 'H100'", False),
        (f"{OWN}.cores > 100 && !{OWN}.mig", True),
        (f"{OWN}.model.lowerAscii().matches('^a[0-9]+$')", True),
        (f"{OWN}.model in ['A100', 'H100']", True),
        (f"{attribute('root', 'pci.io')} == 'pci0'", True),
        (f"has({OWN}.root)", False),
        (f"has({attribute('x', 'other.io')})", False),
        (f"'other.io' in device.attributes && {attribute('x', 'other.io')} == 1", False),
        (f"{OWN}.?tier.orValue('low') == 'low'", True),
        (f"cel.bind(a, {OWN}, a.cores == 108 && a.exists(name, name == 'mig'))", True),
        ("'device.attributes[' == 'device.' + 'attributes['", True),
        (f"{MEMORY}.compareTo(quantity('80Gi')) == 0", True),
        (f"{MEMORY} == quantity('81920Mi')", True),
        (f"{MEMORY}.isGreaterThan(quantity('86G'))", False),
        (f"{MEMORY}.isLessThan(quantity('1Ti'))", True),
        (f"{MEMORY}.sub(quantity('79Gi')).add(1).asInteger() == 1073741825", True),
        ("quantity('-1.5').asApproximateFloat() == -1.5 && !quantity('500m').isInteger()", True),
        ("isQuantity('2k') && !isQuantity('2K') && isSemver('1.0.0') && !isSemver('1.0')", True),
        (f"{OWN}.driver.isGreaterThan(semver('1.9.0')) && {OWN}.driver.minor() == 10", True),
        (f"{OWN}.driver.isGreaterThan(semver('1.10.0-rc.1'))", True),
        ("semver('1.0.0-rc.9').isLessThan(semver('1.0.0-rc.10'))", True),
        (f"{OWN}.driver == semver('1.10.0+build')", True),
        (f"{OWN}.tier == 'low'", 'Key not found in map : "tier"'),
        (f"{OWN}.model", "its result is not a boolean"),
        (f"{MEMORY}.isLessThan({OWN}.driver)", "a quantity was expected"),
        ("quantity('lots').isInteger()", "'lots' is not a quantity, such as 500m, 2 or 1.5Gi"),
    ],
)
def test_a_selector_means_what_it_does_to_kubernetes(expression, answer):
    assert Selector(expression).accepts(DRIVER, A100) == answer


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("isURL('x')", "uses 'isURL', which Corral lacks"),
        ("[1, 2].isSorted()", "uses 'isSorted'"),
        ("1 +", "cannot be compiled"),
        ("(" * 500 + "true" + ")" * 500, "cannot be compiled"),
        ("true || " * 2000 + "true", "at most 10 KiB"),
    ],
)
def test_what_is_beyond_corral_is_named(expression, message):
    with pytest.raises(InvalidInput, match=message):
        Selector(expression)


@pytest.mark.parametrize("reading", [f"{OWN}.model == 'b'", f"cel.bind(v, {OWN}, v.model == 'b')"])
def test_devices_that_agree_in_what_is_read_are_judged_once(monkeypatch, reading):
    runs, run = [], cel.Program.run
    monkeypatch.setattr(cel.Program, "run", lambda *args: runs.append(args) or run(*args))
    selector = Selector(f"{reading} && {MEMORY}.isGreaterThan(quantity('1'))")
    devices = [decoded(uuid=str(number), model="ab"[number % 2]) for number in range(100)]
    assert [selector.accepts(DRIVER, each) for each in devices] == [False, True] * 50
    assert len(runs) == 2


@pytest.mark.parametrize(
    "reading",
    [
        f"{OWN}['uu' + 'id'] == '1'",
        f"{OWN}.exists(k, k == 'extra')",
        f"cel.bind(v, {OWN}, v.uuid == '1')",
        f"cel.bind(v, {OWN}, v['uuid'] == '1')",
        f"cel.bind(v, {OWN}, cel.bind(w, v, has(w.extra)))",
        f"cel.bind(v, {OWN}, v.exists(k, k == 'extra'))",
    ],
)
def test_a_selector_that_reads_indirectly_still_tells_devices_apart(reading):
    selector = Selector(reading)
    devices = decoded(uuid="0"), decoded(uuid="1", extra=True)
    assert [selector.accepts(DRIVER, each) for each in devices] == [False, True]


def test_one_run_is_bounded():
    many = str(list(range(50)))
    selector = Selector(f"{many}.all(a, {many}.all(b, {many}.all(c, {OWN}.uuid != '')))")
    assert selector.accepts(DRIVER, decoded(uuid="x")) == "Iteration budget exceeded"


def test_the_library_is_not_loaded_until_a_claim_needs_it():
    code = "import sys, core.engine.engine; sys.exit('cel_expr_python' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
