"""Small random changes to valid input, so that most of it still reaches deep into a parser."""

import copy

PIECES = (
    *"0019.,=+-eE/*:\"'\\[]{}$%",
    *(" ", "  ", "\t", "\n", "\r\n", "\0", "\x1b[2J", "\ufeff", "\u00a0", "\u2028"),
    # Digits and letters that Python's int(), lower() and \d treat in ways of their own.
    *("\u0663", "\u00b2", "\u0130", "\u212a", "\u00b5", "\u03bc", "\U0001f600", "_"),
    *("Mi", "m", "h", "ns", "null", "nan", "inf", "1e400", "e-64", "9" * 20, "9" * 5000, "a" * 300),
)
VALUES = (
    *(None, True, 0, -1, 1.5, 2**31, 2**64, 1e308, "", " ", "a" * 5000, "a\nb", "~/", "1Ei"),
    *([], [None], [[]], [""], [{}], {}, {"": ""}, {"a": None}, {"a\nb": 1}, {"a" * 5000: "x"}),
)


def damage_text(random, text):
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(text))
        end = start + random.choice((0, 0, 1, 1, 3, len(text)))
        part = text[start:end]
        new = random.choice((random.choice(PIECES),) * 3 + ("", part * 2, part.swapcase()))
        text = text[:start] + new + text[end:]
    return text


def damage_json(random, document):
    holder = [copy.deepcopy(document)]
    for _ in range(random.randint(1, 2)):
        parent, key = random.choice(list(_slots(holder)))
        value, roll = parent[key], random.random()
        if roll < 0.2 and parent is not holder:
            del parent[key]
        elif roll < 0.3 and isinstance(parent, dict):
            parent[damage_text(random, key)] = parent.pop(key)
        elif roll < 0.7 and isinstance(value, str):
            parent[key] = damage_text(random, value)
        else:
            parent[key] = copy.deepcopy(random.choice(VALUES))
    return holder[0]


def _slots(parent):
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list):
            yield from _slots(parent[key])
