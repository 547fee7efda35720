import msgspec

from core.model.objects import ConfigMap
from tests.builders import settings
from tests.webhook.reviews import review
from webhook.review import decode_request, encode_response
from webhook.validation import validate_settings

BAD = "partitions: [queues: [name: a.b]]"


def answer(proposed, *stored):
    request = decode_request(msgspec.json.encode(review(proposed, "corral")))
    reply = validate_settings(request, msgspec.convert(stored, list[ConfigMap]))
    return msgspec.json.decode(encode_response(request.uid, reply))["response"]


def test_a_bad_value_is_refused_even_while_another_configmap_overrides_it():
    refusal = answer(
        settings({"queues.yaml": BAD}, "yunikorn-configs"), settings({"queues.yaml": ""})
    )
    assert not refusal["allowed"]
    assert "'a.b' is not a queue name" in refusal["status"]["message"]


def test_a_bad_value_elsewhere_blocks_only_a_change_that_selects_it():
    other = settings({"queues.yaml": BAD, "gpu.yaml": BAD}, "yunikorn-configs")
    assert answer(settings({"service.volumeBindAttempts": "1"}), other)["allowed"]
    assert not answer(settings({"service.policyGroup": "gpu"}), other)["allowed"]


def test_what_is_odd_but_valid_comes_back_as_a_bounded_list_of_warnings():
    response = answer(settings({f"key{number}": "" for number in range(25)}))
    assert response["allowed"]
    assert response["warnings"][0] == "key0 in ConfigMap corral-config: this key is not read"
    assert response["warnings"][20:] == ["corral validate lists 5 more"]
