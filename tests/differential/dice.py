"""Seeded choices, and the small vocabulary that makes generated objects collide often."""

import random

from tests.builders import HOST, ZONE

NODES = tuple(f"node-{number}" for number in range(10))
NAMESPACES = ("red", "green", "blue")
ZONES = ("a", "b", "c")
REGIONS = ("east", "west")
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
TOPOLOGY_KEYS = (HOST, ZONE, ZONE, "rack")
NODE_LABELS = {
    ZONE: ZONES,
    "rack": ("r1", "r2", "r3", "r4"),
    "disk": ("ssd", "hdd", ""),
    "cores": ("4", "8", "016", "1_000", "many", "99999999999999999999"),
}
POD_LABELS = {"app": ("web", "db", "cache", "queue"), "tier": ("front", "back")}
VERSIONS = ("v1", "v2")
NAMESPACE_LABELS = {"team": ("ml", "ops")}
TAINT_KEYS = ("dedicated", "spot")
TAINT_VALUES = ("", "yes")
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
GPU = "example.com/gpu"


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def maybe(self, probability, value):
        return value if self.chance(probability) else None

    def some(self, options, most=2):
        return self.sample(list(options), self.randint(1, min(most, len(options))))

    def several(self, make, most=2):
        return [make(self) for _ in range(self.randint(1, most))]

    def labels(self, vocabulary, probability):
        """A missing label is `None`, so the result also serves as a merge patch."""
        return {key: self.maybe(probability, self.choice(vocabulary[key])) for key in vocabulary}

    def requirement(self, vocabulary):
        key = self.choice(list(vocabulary))
        operator = self.pick("In", "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist")
        values = self.some(vocabulary[key]) if operator.endswith("In") else None
        return {"key": key, "operator": operator, "values": values}

    def selector(self, vocabulary):
        if self.chance(0.08):
            return {}
        if self.chance(0.65):
            key = self.choice(list(vocabulary))
            return {"matchLabels": {key: self.choice(vocabulary[key])}}
        return {"matchExpressions": self.several(lambda dice: dice.requirement(vocabulary))}


def without_nulls(json):
    if isinstance(json, dict):
        return {key: without_nulls(value) for key, value in json.items() if value is not None}
    return [without_nulls(each) for each in json] if isinstance(json, list) else json
