import pytest

from core.config.pools import (
    NodePool,
    PoolToleration,
    namespace_pool,
    parse_selector,
    parse_tolerations,
)
from core.model import keys
from core.model.errors import InvalidInput
from core.model.objects import Meta

DEFAULT = NodePool((("pool", "shared"),), (PoolToleration("shared", "Exists"),))


def pool_of(annotations):
    return namespace_pool(Meta(name="team", annotations=annotations), DEFAULT)


def test_a_selector_may_have_stray_spaces_line_breaks_and_empty_values():
    parsed = parse_selector("example.com/pool = batch ,\r\n gpu=,\n")
    assert parsed == (("example.com/pool", "batch"), ("gpu", ""))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pool", "key=value"),
        ("pool!=a", "'pool!' is not a valid key"),
        ("/pool=a", "not a valid key"),
        ("pool==a", "'=a' is not a valid value"),
        ("pool=" + "a" * 64, "not a valid value"),
        ("pool=a,pool=b", "both 'a' and 'b'"),
        (",".join(f"k{n}=v" for n in range(65)), "limit of 64"),
    ],
)
def test_a_bad_selector_names_its_fault(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_selector(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("key: a", "not a JSON list"),
        ("[" * 100_000, "not a JSON list"),
        ('[{"kee": "a", "operator": "Exists"}]', "unknown field `kee`"),
        ('[{"key": "a", "operator": "exists"}]', "exists"),
        ('[{"key": "a", "effect": "Never"}]', "Never"),
        ("[{}]", "needs the operator Exists"),
        ('[{"key": "a", "operator": "Exists", "value": "b"}]', "takes no value"),
        ('[{"key": "a", "tolerationSeconds": 5}]', "needs the effect NoExecute"),
        (f'[{{"key": "a", "effect": "NoExecute", "tolerationSeconds": {2**63}}}]', "out of range"),
    ],
    ids=lambda value: value[:30],
)
def test_tolerations_that_kubernetes_would_refuse_or_misread_name_their_fault(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_tolerations(text)


def test_each_annotation_replaces_its_own_half_of_the_default():
    assert pool_of({}) == DEFAULT
    assert pool_of({keys.NODE_SELECTOR: "a=b"}) == NodePool((("a", "b"),), DEFAULT.tolerations)
    assert pool_of({keys.NODE_SELECTOR: "", keys.TOLERATIONS: " \n"}) == NodePool()


def test_a_broken_annotation_is_named_with_its_namespace_on_one_line():
    with pytest.raises(InvalidInput) as raised:
        pool_of({keys.TOLERATIONS: '[{"a\\nb\\u001b": 1}]'})
    assert str(raised.value).startswith("annotation corral/tolerations of namespace team: ")
    assert str(raised.value).isprintable()
