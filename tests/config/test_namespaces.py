import pytest

from core.config.namespaces import namespace_terms
from core.config.partition import Properties, Quota, Terms
from core.model import keys
from core.model.errors import InvalidInput
from core.model.objects import Meta

QUOTA, GUARANTEED = keys.NAMESPACE_QUOTA, keys.NAMESPACE_GUARANTEED
TEMPLATE = Terms({"cpu": 1}, Quota({"cpu": 2}, 3), Properties(sort_policy="fair"))


def terms(annotations):
    return namespace_terms(Meta("team", annotations=annotations), TEMPLATE)


@pytest.mark.parametrize(
    ("annotations", "guaranteed", "quota"),
    [
        ({}, {"cpu": 1}, Quota({"cpu": 2}, 3)),
        ({QUOTA: "{}", keys.NAMESPACE_MAX_APPS: "0"}, {"cpu": 1}, Quota({"cpu": 2}, 3)),
        ({keys.NAMESPACE_MAX_APPS: " 7\n"}, {"cpu": 1}, Quota({"cpu": 2}, 7)),
        ({QUOTA: '\ufeff{"cpu": 0.5, "pods": "4"}\r\n'}, {}, Quota({"cpu": 500, "pods": 4}, 3)),
        ({QUOTA: '{"cpu": "0"}'}, {}, Quota({"cpu": 0}, 3)),
        ({GUARANTEED: '{"memory": "1Ki"}'}, {"memory": 1024}, Quota({}, 3)),
        (
            {keys.NAMESPACE_MAX_CPU: "2", keys.NAMESPACE_MAX_MEMORY: "1k"},
            {},
            Quota({"cpu": 2000, "memory": 1000}, 3),
        ),
        ({keys.NAMESPACE_MAX_CPU: "2", QUOTA: '{"pods": "1"}'}, {}, Quota({"pods": 1}, 3)),
    ],
)
def test_annotations_replace_the_templates_terms(annotations, guaranteed, quota):
    assert terms(annotations) == Terms(guaranteed, quota, TEMPLATE.properties)


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        (QUOTA, "cpu=4", "not of the form"),
        (QUOTA, "[" * 100_000, "not of the form"),
        (QUOTA, '{"cpu": null}', "not of the form"),
        (QUOTA, '{"cpu": "1", "cpu": "9"}', "duplicate key 'cpu'"),
        (GUARANTEED, '{"cpu": "lots"}', "cpu: 'lots' is not a quantity"),
        (keys.NAMESPACE_MAX_MEMORY, "1GB", "'1GB' is not a quantity"),
        (keys.NAMESPACE_MAX_APPS, "-1", "'-1' is not a whole number"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_broken_annotation_is_refused_by_name(key, text, cause):
    with pytest.raises(InvalidInput, match=f"annotation {key} of namespace team: .*{cause}"):
        terms({key: text})
