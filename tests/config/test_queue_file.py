import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from core.config.documents import MAX_CHARACTERS
from core.config.files import review_file
from core.config.findings import Kind
from core.config.partition import DEFAULT_PARTITION, Acl, NodeSorting, Partition, Quota, Rule
from core.config.properties import PROPERTIES
from core.config.queue_file import check_queue_file, parse_queue_file
from core.model.errors import InvalidInput
from core.model.users import User

FULL = """\
checksum: ABC
partitions:
  - name: default
    nodesortpolicy: {type: binpacking, resourceweights: {vcore: 4, memory: 0.5}}
    preemption: {enabled: false, quotapreemptionenabled: true}
    usergroupresolver: {type: ""}
    limits:
      - {limit: all, users: ["*"], maxapplications: 9}
    placementrules:
      - name: provided
        filter: {type: deny, groups: [guests]}
      - name: tag
        value: namespace
        create: true
        parent: {name: fixed, value: root.teams}
    queues:
      - name: root
        adminacl: " admins"
        properties: {application.sort.policy: fair}
        queues:
          - name: Teams
            parent: true
            maxapplications: 20
            submitacl: ann,bob staff
            resources:
              guaranteed: {vcore: 2, memory: 1 Gi}
              max: {vcore: 4500m, nvidia.com/gpu: 0}
            childtemplate:
              maxapplications: 2
              properties: {preemption.delay: 1m}
              resources: {max: {memory: 2G}}
            limits:
              - {groups: [staff, "*"], maxresources: {vcore: 1}}
"""


def file(queues="{name: a}", partition=""):
    return f"partitions: [{{queues: [{queues}], {partition}}}]"


def ruled(rules):
    return file("{name: leaf}, {name: top, parent: true}", f"placementrules: [{rules}]")


def limited(limits, child=""):
    below = f"queues: [{{name: b, maxapplications: 5, limits: [{child}]}}]"
    caps = "maxapplications: 5, resources: {max: {vcore: 5}}"
    return file(f"{{name: a, {caps}, limits: [{limits}], {below}}}")


def queue(fields):
    return parse_queue_file(file(f"{{name: a, {fields}}}")).queues["root.a"]


def test_every_field_is_read():
    partition = parse_queue_file(FULL)
    root, teams = partition.queues.values()
    assert list(partition.queues) == ["root", "root.teams"]
    assert partition.node_sorting == NodeSorting("binpacking", {"cpu": 4, "memory": 0.5})
    assert (partition.preemption, partition.quota_preemption) == (False, True)
    assert partition.rules[1] == Rule("tag", "namespace", True, Rule("fixed", "root.teams"))
    assert (root.user_limits, root.acl) == ({"*": Quota({}, 9)}, Acl(groups={"admins"}))
    assert teams.terms.guaranteed == {"cpu": 2000, "memory": 2**30}
    assert teams.terms.quota == Quota({"cpu": 4500, "nvidia.com/gpu": 0}, 20)
    assert teams.template.quota == Quota({"memory": 2 * 10**9}, 2)
    assert teams.template.properties.preemption_delay_seconds == 60
    assert (teams.terms.properties.sort_policy, teams.template.properties.sort_policy) == (
        "fair",
        "fifo",
    )
    assert teams.acl == Acl({"ann", "bob"}, {"staff"})
    assert list(teams.group_limits) == ["staff", "*"]
    assert check_queue_file(FULL).findings == ()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + FULL.replace("\n", "\r\n\r\n"),
        f"# ours\n---\n{FULL}...\n---\n",
        re.sub(r": (\d+|true)\b(?!\.| G)", r': "\1"', FULL),
        FULL.replace("true", "Yes").replace("false", "off").replace("binpacking", "BinPacking"),
        FULL.replace("maxapplications", "maxApplications").replace("vcore", "cpu"),
        FULL.replace("{vcore: 2, ", "&g {<<: [{vcore: 2}, {vcore: 3, memory: 1}], "),
        yaml.safe_dump(yaml.safe_load(FULL), default_style='"', default_flow_style=True),
    ],
    ids=["Windows", "markers", "quoted", "flags", "keys", "merges", "tagged"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert parse_queue_file(saved) == parse_queue_file(FULL)


def test_a_scalar_keeps_its_text_and_an_alias_repeats_its_anchor():
    queues = parse_queue_file(
        file("{name: 010, resources: &r {max: {pods: 1e3}}}, {name: no, resources: *r}")
    ).queues
    assert queues["root.010"] == queues["root.no"]
    assert queues["root.no"].terms.quota.max == {"pods": 1000}


def test_an_empty_file_is_the_default_and_one_without_rules_takes_the_pods_queue():
    assert parse_queue_file(" \n# nothing\n") is DEFAULT_PARTITION
    assert parse_queue_file(file()).rules == (Rule("provided"),)


def test_an_unchanged_text_is_not_parsed_again():
    assert parse_queue_file(FULL) is parse_queue_file(FULL[:9] + FULL[9:])


def test_children_inherit_properties_but_not_fences_or_offsets():
    own = "priority.policy: fence, priority.offset: -5, preemption.policy: {}, "
    shared = "preemption.delay: 5s, application.sort.priority: disabled, team: x"
    for policy, inherited in [("fence", "default"), ("disabled", "disabled")]:
        text = file(f"{{name: a, properties: {{{own.format(policy)}{shared}}}, queues: [name: b]}}")
        _, parent, child = (q.terms.properties for q in parse_queue_file(text).queues.values())
        assert (parent.is_priority_fence, parent.priority_offset) == (True, -5)
        assert (child.is_priority_fence, child.priority_offset) == (False, 0)
        assert (parent.preemption_policy, child.preemption_policy) == (policy, inherited)
        assert (child.preemption_delay_seconds, child.sorts_by_priority) == (5, False)
        assert child.text["team"] == "x"


def test_a_parent_without_a_template_takes_the_nearest_one_whole():
    children = (
        "{name: b, parent: true}, {name: c, parent: true, childtemplate: {maxapplications: 1}}"
    )
    text = file(
        f"{{name: a, childtemplate: {{resources: {{max: {{pods: 3}}}}}}, queues: [{children}]}}"
    )
    queues = parse_queue_file(text).queues
    assert queues["root.a.b"].template.quota == Quota({"pods": 3})
    assert queues["root.a.c"].template.quota == Quota({}, 1)


@pytest.mark.parametrize(
    ("acl", "admitted"),
    [
        ("*", "ann bob"),
        (" *", "ann bob"),
        ("x *", "ann bob"),
        ("ann", "ann"),
        ("staff", ""),
        (" staff", "bob"),
        ("ann  system:staff", "ann bob"),
        ("ann,*", "ann"),
        (" ", ""),
    ],
)
def test_an_acl_admits_users_then_groups(acl, admitted):
    users = [User("ann"), User("bob", ("staff", "system:staff"))]
    parsed = queue(f"submitacl: '{acl}'").acl
    assert [user.name for user in users if parsed.admits(user)] == admitted.split()


@pytest.mark.parametrize(
    ("written", "passing"),
    [
        ("{}", "ann bob"),
        ("{type: deny}", ""),
        ("{users: [an]}", ""),
        ("{users: ['n+']}", "ann"),
        ("{users: ['a.*', 'b.*']}", ""),
        ("{users: [ann], groups: ['^sta']}", "ann bob"),
        ("{type: DENY, groups: [staff, x]}", "ann"),
    ],
)
def test_a_filter_passes_by_name_or_by_a_sole_expression(written, passing):
    [rule] = parse_queue_file(ruled(f"{{name: user, filter: {written}}}")).rules
    users = [User("ann"), User("bob", ("staff",))]
    assert [user.name for user in users if rule.filter.passes(user)] == passing.split()


def resources(name, rest="", **maps):
    listed = ", ".join(f"{key}: {{vcore: {amount}}}" for key, amount in maps.items())
    return f"{{name: {name}, resources: {{{listed}}}, queues: [{rest}]}}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "line 2: not valid YAML"),
        ("a:\r\n\tb: 1", r"token in '\tb: 1'"),
        ("a: \0", "not valid YAML"),
        ("a: 1\n---\nb: 1", "one YAML document"),
        ("a: &a [*a]", "no anchor 'a' ends before this alias"),
        ("partitions:", "none has the name default"),
        ("partitions: [name: default]", "queues is required"),
        ("partitions: [{queues: []}, {name: DEFAULT, queues: []}]", "two partitions"),
        (file("{name: a,\nname: b}"), "line 2: duplicate key 'name'"),
        (file("{name: a, parent: y, Parent: n}"), "queue root.a: duplicate key 'Parent'"),
        (file("{name: a, max: 1}"), "queue root.a: unknown key 'max'"),
        (file("{name: a.b}"), "queue root: name of child 1: 'a.b' is not a queue name"),
        (file("{name: a}, {name: A}"), "two children have the name 'a'"),
        (file("{name: a, queues: b}"), "queue root.a: queues: expected a list, not 'b'"),
        (file(resources("root", max=1)), "takes no guaranteed or max"),
        (file(resources("a", max="1K")), "queue root.a: resources: max: vcore: '1K' is not a"),
        (file(resources("a", max="10E")), "'10E' is out of range"),
        (file(resources("a", max="1, cpu: 2")), "cpu is both 1 and '2'"),
        (file(resources("a", guaranteed=2, max=1)), "guaranteed: cpu 2 is more than its max, 1"),
        (
            file(resources("a", resources("b", resources("c", max=2)), max=1)),
            "queue root.a.b.c: resources: max: cpu 2 is more than the max of a queue above, 1",
        ),
        (
            file(resources("a", resources("b", resources("c", guaranteed=2)), guaranteed=1)),
            "queue root.a: the sum of its children's resources.guaranteed: cpu 2 is more than its",
        ),
        (
            file(
                resources(
                    "a", f"{resources('b', guaranteed=1)}, {resources('c', guaranteed=1)}", max=1
                )
            ),
            "cpu 2 is more than the max that applies to it, 1",
        ),
        (file("{name: a, maxapplications: 2, queues: [name: b]}"), "0 must be from 1 to its"),
        (file("{name: a, maxapplications: 010}"), "maxapplications: '010' is not a whole"),
        (file("{name: a, submitacl: 'x y z'}"), "submitacl: 'x y z' is not of the form"),
        (file("{name: a, properties: {priority.offset: 2147483648}}"), "offset: '2147483648'"),
        (file("{name: a, properties: {preemption.delay: 30}}"), "delay: '30' is not a duration"),
        (file("{name: a, childtemplate: {resources: {max: {pods: x}}}}"), "childtemplate: reso"),
        (file(partition="nodesortpolicy: {type: best}"), "'best' is not one of fair, binpacking"),
        (file(partition="nodesortpolicy: {resourceweights: {vcore: -1}}"), "'-1' is not a number"),
        (file(partition="usergroupresolver: {type: os}"), "Kubernetes authentication"),
        (file(partition="usergroupresolver: {type: ldap}"), "Kubernetes authentication"),
        (ruled("name: magic"), "placement rule 1: 'magic' is not one of"),
        (ruled("name: tag"), "the rule tag needs a value"),
        (ruled("{name: fixed, value: top}"), "root.top is a parent queue"),
        (ruled("{name: fixed, value: new}"), "'root.new' does not exist"),
        (ruled("{name: fixed, value: leaf.x, create: true}"), "root.leaf is a leaf"),
        (ruled("{name: user, parent: {name: fixed, value: leaf}}"), "root.leaf is a leaf"),
        (ruled("{name: fixed, value: root.leaf, parent: {name: user}}"), "can have no parent"),
        (ruled("{name: user, filter: {type: block}}"), "'block' is not one of allow, deny"),
        (ruled("{name: user, filter: {users: ['(?=a)']}}"), "not a regular expression"),
        (ruled("{name: user, filter: {groups: ['a b']}}"), "not a valid group name"),
        (limited("{maxapplications: 1}"), "limit 1: name at least one"),
        (limited("{users: [u], maxresources: {vcore: 0}}"), "some value above zero"),
        (limited("{users: ['1u'], maxapplications: 1}"), "'1u' is not a valid user name"),
        (limited("{users: [u], maxapplications: 6}"), "6 is more than the queue's, 5"),
        (limited("{users: [u], maxresources: {vcore: 6}}"), "6 is more than the queue's max, 5"),
        (limited("{users: [u, u], maxapplications: 1}"), "'u' has two limits"),
        (limited("{users: ['*', u], maxapplications: 1}"), "'u' comes after '*'"),
        (limited("{groups: ['*'], maxapplications: 1}"), "needs a limit for a named group"),
        (
            limited(
                "{users: ['*'], maxresources: {pods: 1}}", "{users: [u], maxresources: {pods: 2}}"
            ),
            "queue root.a.b: limit for user 'u': maxresources: pods 2 is more than",
        ),
        (
            limited("{groups: [g], maxapplications: 1}", "{groups: [g], maxresources: {pods: 2}}"),
            "limit for group 'g': maxapplications 0 must be from 1",
        ),
        (
            FULL.replace(
                "adminacl: ", "limits: [{users: [u], maxapplications: 1}]\n        adminacl: "
            ),
            "the partition's limits and the root queue's differ",
        ),
    ],
    ids=lambda value: value[-40:],
)
def test_a_bad_file_is_refused_by_queue_field_and_value(text, cause):
    with pytest.raises(InvalidInput, match=re.escape(cause)):
        parse_queue_file(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (MAX_CHARACTERS + 1), "larger than the limit of 2 MiB"),
        ("[" * 500, "deeper than the limit of 80"),
        ("- " * 1_000_000, "deeper than the limit of 80"),
        (file("{name: a, queues: [" * 32 + "]}" * 32), "deeper than the limit of 32"),
        (ruled("{name: user, parent: " * 32 + "}" * 32), "past the limit of 32"),
        (file(",".join(f"name: q{n}" for n in range(10_000))), "more queues than the limit"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(99)),
            "with its aliases written out",
        ),
    ],
    ids=["size", "flow depth", "block depth", "tree depth", "rule depth", "queues", "aliases"],
)
def test_input_past_a_limit_is_refused(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_queue_file(text)


def test_every_error_is_found_and_the_message_stays_short():
    text = file(",".join(resources(f"q{n}", max="x") for n in range(50)))
    assert len(check_queue_file(text).findings) == 50
    with pytest.raises(InvalidInput, match=r"root\.q4: [^;]*; and 45 more$"):
        parse_queue_file(text)


@pytest.mark.parametrize(
    ("fields", "kind", "said"),
    [
        ("resources: {max: {cpu: 1}}", Kind.DIFFERS, "cpu means vcore"),
        ("resources: {max: {memory: 1.5Gi}}", Kind.DIFFERS, "1.5Gi is 1536Mi"),
        ("resources: {max: {memory: 500m}}", Kind.DIFFERS, "memory 500m is 1;"),
        ("resources: {max: {vcore: 0}}", Kind.DIFFERS, "a max of zeros allows none"),
        ("submitacl: ' system:masters'", Kind.DIFFERS, "YuniKorn drops that name"),
        ("submitacl: 'ann, bob'", Kind.WARNING, "'bob' follows a space"),
        ("properties: {owner: me}", Kind.WARNING, "'owner' is not a property"),
        ("properties: {application.unschedasks.backoff: 5}", Kind.NO_EFFECT, "backoff"),
    ],
)
def test_what_differs_from_yunikorn_is_accepted_and_noted(fields, kind, said):
    checked = check_queue_file(file(f"{{name: a, {fields}}}"))
    [finding] = checked.findings
    assert checked.partition
    assert (finding.kind, finding.place[:12]) == (kind, "queue root.a")
    assert said in finding.message


def test_every_property_is_documented():
    page = (Path(__file__).parents[2] / "docs/reference/queue-file.md").read_text()
    assert [key for key in PROPERTIES if f"| `{key}` |" not in page] == []


ODD = (None, "", "*", " ", "root", "-1", "1e999", "9" * 5000, "\u00b2", "a.b", "(", [], {}, [[]])
SCRAPS = (*"[]{}:,-&*!|>'\"#%?\n\t\0\ud800\x85", "<<: ", "&a ", "*a ", "!!binary ", "---\n", "\\U")


def slots(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


def mangled(dice):
    """The full file with parts swapped, replaced or renamed, or with its text damaged."""
    if dice.random() < 0.4:
        letters = list(FULL)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(letters))
            letters[at : at + dice.randrange(3)] = [dice.choice(SCRAPS)]
        return "".join(letters)
    tree = yaml.load(FULL, yaml.CSafeLoader)
    places = list(slots(tree))
    for _ in range(dice.randint(1, 3)):
        (holder, key), (other, other_key) = dice.sample(places, 2)
        if isinstance(holder, dict) and dice.random() < 0.3:
            key = dice.choice((str(other_key), "kind", "items", "data", "yunikornDefaults"))
        holder[key] = dice.choice((other[other_key], dice.choice(ODD)))
    return yaml.dump(tree, Dumper=yaml.CSafeDumper)


@pytest.mark.parametrize("seed", range(3))
def test_any_text_gives_a_partition_or_invalid_input(seed):
    dice, accepted = random.Random(seed), 0
    for _ in range(400):
        text = mangled(dice)
        review_file(text)
        with suppress(InvalidInput):
            accepted += isinstance(parse_queue_file(text), Partition)
    assert 0 < accepted < 400


@pytest.mark.parametrize(("memory", "warnings"), [("32000", 1), ("32000Mi", 0), ("8589934592", 0)])
def test_memory_that_was_meant_as_megabytes_is_warned_of(memory, warnings):
    queue = f"{{name: a, resources: {{max: {{memory: {memory}}}}}}}"
    found = check_queue_file(f"partitions: [{{name: default, queues: [{queue}]}}]").findings
    assert [each.message for each in found] == [
        "memory 32000 is in bytes; add a unit, as in 32000Mi"
    ] * warnings
