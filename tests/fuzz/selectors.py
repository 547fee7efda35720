"""Device selectors from a grammar of all that the CEL library has, admitted or not.

`python -m tests.fuzz.selectors COUNT SEED` prints each one before it is run, so that the last line
names a selector that killed the process. `fuzz_selectors` runs that as a child.
"""

import json
import resource
import signal
import subprocess
import sys
from collections import Counter
from random import Random

import msgspec

from core.model.devices import Device
from core.model.errors import InvalidInput
from core.placement.devices.selectors import Selector
from tests.devices.objects import DRIVER, device
from tests.fuzz.damage import damage_text

MOST_CPU_SECONDS = 2
MOST_BYTES = 2**31
LONGEST_MESSAGE = 300

OWN = f"device.attributes['{DRIVER}']"
# For each type, its literals, and its forms. A letter in angle brackets is an operand of that type.
ATOMS = {
    "b": ["true", "false", f"{OWN}.mig", f"has({OWN}.x)", "device.allowMultipleAllocations"],
    "i": [
        *("0", "1", "-1", "2", "3", "64", "4294967296", "9223372036854775807"),
        *("-9223372036854775808", "18446744073709551615u", "1e308", "-0.0", f"{OWN}.cores"),
    ],
    "s": [
        *("''", "'a'", "'1.2.3-a.1'", "'1e64'", "'-5Gi'", r"'\xff\x00'", "'é€\U0001f600'", "' a '"),
        *(r"r'\d'", "'''a'b'''", "'%s%d'", f"'{'a' * 900}'", f"'{'€' * 300}'", f"'{'9' * 70}'"),
        *("'nan'", f"{OWN}.model", "device.driver"),
    ],
    "p": [
        *("'^a+$'", "'('", "''", "'(a{30}){30}'", "'[a-z]{1000}'", "'(?i)(.*)*b'", r"r'\C'"),
        *(r"r'\pL{900}'", "'.{1000}.{1000}'", r"r'[^\W\d]{500}'"),
    ],
    "l": ["[]", "['a', 'b']", "[1, 'a', null]", str(list(range(90))), "[[], [[]]]"],
    "m": ["{}", "{'a': 1, 2: 'b', true: []}", "device", "device.capacity", OWN],
    "q": [f"device.capacity['{DRIVER}'].memory", f"{OWN}.driver", "quantity('9e64')"],
    "o": ["optional.none()", f"{OWN}.?model", f"{OWN}.?x"],
}
FORMS = {
    "b": [
        *("<b> && <b>", "<b> || <b>", "!<b>", "<x> == <x>", "<x> != <x>", "<i> > <i>"),
        *("<s> >= <s>", "<x> in <l>", "<x> in <m>", "<s>.contains(<s>)", "<s>.startsWith(<s>)"),
        *("<s>.endsWith(<s>)", "<s>.matches(<p>)", "matches(<s>, <p>)", "<o>.hasValue()"),
        *("<l>.all(v, <b>)", "<m>.exists(v, <b>)", "<l>.exists_one(v, <b>)", "has(<m>.a)"),
        *("isQuantity(<s>)", "isSemver(<s>)", "<q>.isInteger()", "<q>.isLessThan(<q>)"),
        *("<q>.isGreaterThan(<q>)", "bool(<s>)"),
    ],
    "i": [
        *("<i> + <i>", "<i> - <i>", "<i> * <i>", "<i> / <i>", "<i> % <i>", "-<i>", "size(<x>)"),
        *("int(<x>)", "uint(<x>)", "double(<x>)", "<s>.size()", "<s>.indexOf(<s>)"),
        *("<s>.indexOf(<s>, <i>)", "<s>.lastIndexOf(<s>)", "<s>.lastIndexOf(<s>, <i>)"),
        *("<q>.compareTo(<q>)", "<q>.asInteger()", "<q>.asApproximateFloat()", "<q>.major()"),
        *("<q>.minor()", "<q>.patch()"),
    ],
    "s": [
        *("<s> + <s>", "string(<x>)", "<s>.lowerAscii()", "<s>.upperAscii()", "<s>.trim()"),
        *("<s>.charAt(<i>)", "<s>.substring(<i>)", "<s>.substring(<i>, <i>)", "<s>.reverse()"),
        *("<s>.replace(<s>, <s>)", "<s>.replace(<s>, <s>, <i>)", "<l>.join()", "<l>.join(<s>)"),
        "strings.quote(<s>)",
    ],
    "l": [
        *("<l> + <l>", "[<x>, <x>]", "[?<o>, <x>]", "<s>.split(<s>)", "<s>.split(<s>, <i>)"),
        *("<l>.map(v, <x>)", "<m>.map(v, <b>, <x>)", "<l>.filter(v, <b>)"),
    ],
    "m": ["{<x>: <x>}", "{<s>: <x>, <i>: <x>}", "{?<s>: <o>}"],
    "q": ["quantity(<s>)", "semver(<s>)", "<q>.add(<q>)", "<q>.sub(<i>)", "<q> + <q>"],
    "o": [
        *("optional.of(<x>)", "optional.ofNonZeroValue(<x>)", "<o>.or(<o>)", "<m>[?<x>]"),
        *("<l>[?<i>]", "<m>.?a", "<o>.optMap(v, <x>)", "<o>.optFlatMap(v, <o>)"),
    ],
}
# `<t>` is the type that is asked for.
ANY_TYPE = [
    *("<b> ? <t> : <t>", "dyn(<t>)", "[<t>][<i>]", "<m>[<x>]", "<o>.orValue(<t>)", "<o>.value()"),
    *("cel.bind(v, <t>, <t>)", "cel.bind(v, <t>, v + v + v + v + v + v + v + v)"),
    *("[<t>].map(v, [v, v, v, v, v, v])", "<m>.a"),
]
REFUSED = [
    *("<s>.format(<l>)", r"b'\xff'", "bytes(<s>)", "type(<x>)", "timestamp(<i>).getHours('UTC')"),
    *("duration(<s>)", "google.protobuf.Int64Value{value: <i>}", "<l>.first()", "__result__"),
]
DEVICE = msgspec.convert(
    device("d", model="é" * 32, cores=108, mig=False, driver={"version": "1.10.0"}), Device
)


def expression(random, kind, depth, has_variable=False):
    if kind == "x" or random.random() < 0.05:
        kind = random.choice(list(FORMS))
    if depth <= 0 or kind not in FORMS or random.random() < 0.1:
        return "v" if has_variable and random.random() < 0.5 else random.choice(ATOMS[kind])
    forms = random.choices([FORMS[kind], ANY_TYPE, REFUSED], [80, 20, 0.3])[0]
    text, *operands = random.choice(forms).replace("<t>", f"<{kind}>").split("<")
    form = text
    for each in operands:
        is_bound = has_variable or ("(v, " in form and not form.endswith("bind(v, "))
        form += each
        inner = expression(random, each[0], depth - random.choice((1, 1, 2, 4)), is_bound)
        text += f"({inner}){each[2:]}"
    return text


def outcome_of(text):
    try:
        answer = Selector(text).accepts(DRIVER, DEVICE)
    except InvalidInput as error:
        answer, outcome = str(error), "refused"
    else:
        outcome = "answered" if isinstance(answer, bool) else "failed"
    assert len(str(answer)) <= LONGEST_MESSAGE
    return outcome


def run_each(texts):
    """In the child."""
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    outcome_of("true")  # Loads the library.
    outcomes = Counter()
    for text in texts:
        print(json.dumps(text), flush=True)
        # Nothing handles its signal, so it ends even a call that never returns.
        signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
        outcomes[outcome_of(text)] += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps(outcomes))


def generated(count, seed):
    random = Random(seed)
    for _ in range(count):
        text = expression(random, "b", random.randint(1, 9))
        yield damage_text(random, text) if random.random() < 0.05 else text


def fuzz_selectors(count, seed):
    argv = [sys.executable, "-m", __name__, str(count), str(seed)]
    child = subprocess.run(argv, capture_output=True, text=True, check=False)
    last = child.stdout.rstrip().rpartition("\n")[2]
    assert child.returncode == 0, f"status {child.returncode} on {last}: {child.stderr[-2000:]}"
    return Counter(json.loads(last))


if __name__ == "__main__":
    run_each(generated(*map(int, sys.argv[1:])))
