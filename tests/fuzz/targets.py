"""For each parser: how to make an input, and what must hold of a value that it returns."""

import json
import math
from collections import Counter
from random import Random

from kubernetes.utils import parse_quantity

from core.config.pools import MAX_ENTRIES, parse_selector, parse_tolerations
from core.config.queue_file import parse_queue_file
from core.config.settings import Settings
from core.config.values import duration_seconds
from core.model import keys
from core.model.errors import InvalidInput
from core.model.gangs import MAX_MEMBERS, gang_spec
from core.model.objects import Meta
from core.model.quantity import parse_millis
from core.model.resources import MAX_AMOUNT
from core.model.selectors import Requirement
from tests import builders
from tests.fuzz.damage import damage_json, damage_text
from tests.webhook import reviews
from webhook.mutation import mutate
from webhook.review import Refusal, decode_request, encode_response
from webhook.validation import validate_settings

LONGEST_MESSAGE = 1000

TOLERATIONS = [
    {"key": "a.b/c", "operator": "Equal", "value": "d", "effect": "NoSchedule"},
    {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5},
]
TERM = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["batch"]}]}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PLACEMENT = {
    "nodeSelector": {"disk": "ssd"},
    "tolerations": TOLERATIONS,
    "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [TERM]}}},
}
GROUPS = [
    {"name": "driver", "minMember": 1, "minResource": {"cpu": "500m", "memory": "1Gi"}},
    {"name": "worker", "minMember": 8, "minResource": {"cpu": 2}, "labels": {"a": "b"}} | PLACEMENT,
]
GANG = {
    keys.TASK_GROUPS: json.dumps(GROUPS),
    keys.TASK_GROUP_NAME: "driver",
    keys.GANG_OPTIONS: "placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard",
    keys.DISRUPTION: "all",
    keys.TOPOLOGY_REQUIRED: "example.com/rack",
}
MARKS = {
    "labels": {keys.SHORT_QUEUE: "root.a", keys.SHORT_APP_ID: "app"},
    "annotations": GANG | reviews.stamp("alice"),
}
POD = reviews.new_pod(**MARKS, **PLACEMENT, nodeName="n1", priority=1)
BINDING = {"apiVersion": "v1", "kind": "Binding", "metadata": POD["metadata"]}
SETTINGS = {"service.schedulerNames": "a,b", "queues.yaml": "partitions: [queues: [name: root]]"}
REVIEWS = [
    reviews.review(POD, groups=["staff"]),
    reviews.review(reviews.new_pod(annotations={keys.PLACEHOLDER: "true"}, priority=1)),
    reviews.review(POD, old=POD),
    reviews.review(BINDING),
    reviews.review(reviews.workload("CronJob", **MARKS)),
    reviews.review(reviews.workload("Deployment"), old=reviews.workload("Deployment", **MARKS)),
    reviews.review(builders.settings(SETTINGS)),
]
POOL = {keys.NODE_SELECTOR: "pool=batch", keys.TOLERATIONS: json.dumps(TOLERATIONS)}


def texts(*samples):
    return lambda random: damage_text(random, random.choice(samples))


def documents(*samples):
    """Mostly well-formed JSON of the wrong shape, and sometimes not JSON at all."""

    def make(random):
        sample = random.choice(samples)
        if random.random() < 0.2:
            return damage_text(random, json.dumps(sample))
        return json.dumps(damage_json(random, sample))

    return make


def quantity(text):
    millis = parse_millis(text)
    # The Kubernetes client rounds to 28 digits, which is far closer than any mistake of ours.
    exact = parse_quantity(text) * 1000
    assert millis == math.ceil(exact) or math.isclose(millis, exact, rel_tol=1e-15)


def duration(text):
    assert 0 < duration_seconds(text) < 2**63 / 1e9


def selector(text):
    pairs = parse_selector(text)
    assert len(pairs) <= MAX_ENTRIES
    assert parse_selector(",".join(f"{key}={value}" for key, value in pairs)) == pairs


def tolerations(text):
    assert all(each.key or each.operator == "Exists" for each in parse_tolerations(text))


def comparison(text):
    """A label's value against a node selector's bound. What is not a number meets neither."""
    above, below = (Requirement("k", operator, ("7",)).accepts(text) for operator in ("Gt", "Lt"))
    if above or below:
        assert text.isascii()
        assert (above, below) == (int(text) > 7, int(text) < 7)


def acl(text):
    file = {"partitions": [{"queues": [{"name": "root", "submitacl": text}]}]}
    partition = parse_queue_file(json.dumps(file, ensure_ascii=False))
    found = partition.queues["root"].acl
    assert found.users | found.groups <= set(text.replace(",", " ").split())


def task_groups(text):
    gang({keys.TASK_GROUPS: text})


def gang(annotations):
    if spec := gang_spec(Meta(annotations=annotations)):
        assert spec.timeout_seconds > 0
        assert 0 <= sum(group.minimum for group in spec.groups.values()) <= MAX_MEMBERS
        for group in spec.groups.values():
            assert all(0 < amount <= MAX_AMOUNT for amount in group.request.values())


def gang_options(random):
    key = random.choice([keys.GANG_OPTIONS, keys.DISRUPTION, keys.TOPOLOGY_REQUIRED])
    return GANG | {key: damage_text(random, GANG[key])}


def review(text):
    """A patch that does not apply would fail the request with no word of why."""
    request = decode_request(text.encode())
    if request.kind.kind == "ConfigMap":
        verdict = validate_settings(request, ())
    else:
        verdict = mutate(request, Settings(), Meta("team", annotations=POOL), reviews.SCHEDULER)
    response = json.loads(encode_response(request.uid, verdict))["response"]
    if isinstance(verdict, Refusal):
        raise InvalidInput(verdict.message)
    if verdict.patch:
        reviews.patched(json.loads(bytes(request.object)), response)


TARGETS = {
    "quantities": (texts("500m", "1.5Gi", "2", "12e3", "+.5E", "1E-3", "100n"), quantity),
    "durations": (texts("90s", "1h30m", "1.5h", "+10ms", ".5us", "2562047h"), duration),
    "selectors": (texts("pool=batch", "a.b/c=d, e=\nf=g"), selector),
    "comparisons": (texts("8", "-12", "9223372036854775807"), comparison),
    "tolerations": (documents(TOLERATIONS), tolerations),
    "ACLs": (texts("ann,bob staff,ops", " admins", "*", "system:a@b *"), acl),
    "task groups": (documents(GROUPS), task_groups),
    "gang options": (gang_options, gang),
    "reviews": (documents(*REVIEWS), review),
}


def fuzz(name, count, seed):
    """How many inputs gave a value, and how many an error. Anything else is raised."""
    make, parse = TARGETS[name]
    random, outcomes = Random(seed), Counter()
    for _ in range(count):
        given = make(random)
        try:
            outcomes[_outcome(parse, given)] += 1
        except Exception as error:
            error.add_note(f"{name}, seed {seed}, input {given!r}")
            raise
    return outcomes


def _outcome(parse, given):
    try:
        parse(given)
    except InvalidInput as error:
        message = str(error)
    else:
        return "values"
    assert 0 < len(message) <= LONGEST_MESSAGE, message[:200]
    assert message.isprintable(), repr(message)
    return "errors"
