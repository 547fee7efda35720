import base64
import gzip

import msgspec
import pytest

from core.config import values
from core.config.configmaps import MAX_UNZIPPED_BYTES, overlay
from core.config.settings import Settings, chosen_entries, parse_entries
from core.model.errors import InvalidInput
from core.model.objects import ConfigMap
from tests import builders

NAMES = "service.schedulerNames"
UNIQUE = "admissionController.filtering.generateUniqueAppId"
SELECTOR = "admissionController.nodeSelector"


def configmap(data=None, name="corral-config", binary=None):
    encoded = {key: base64.b64encode(value).decode() for key, value in (binary or {}).items()}
    return msgspec.convert(builders.settings(data or {}, name) | {"binaryData": encoded}, ConfigMap)


def read_settings(configmaps):
    settings, problems = parse_entries(chosen_entries(overlay(configmaps)))
    if problems:
        raise InvalidInput("; ".join(problems.values()))
    return settings


def test_no_configmap_means_the_defaults():
    assert read_settings([]) == Settings(("corral", "yunikorn"), False, (), ())


def test_later_configmaps_win_key_by_key_whatever_order_they_arrive_in():
    settings = read_settings(
        [
            configmap({NAMES: "last"}),
            configmap({NAMES: "middle", SELECTOR: "pool=b"}, "yunikorn-configs"),
            configmap({NAMES: "broken!", SELECTOR: "pool=a", UNIQUE: "T"}, "yunikorn-defaults"),
            configmap({NAMES: "ignored"}, "unrelated"),
        ]
    )
    assert settings == Settings(("last",), True, (("pool", "b"),))


def test_values_as_editors_save_them_read_like_clean_ones():
    untidy = {NAMES: "\ufeff yunikorn ,\r\n\r\ncorral,corral,\r\n", UNIQUE: " TRUE\r\n"}
    assert read_settings([configmap(untidy)]) == Settings(("yunikorn", "corral"), True)


def test_a_gzipped_key_overrides_its_plain_twin_but_not_a_later_configmap():
    zipped = configmap({NAMES: "plain"}, "yunikorn-configs", {f"{NAMES}.gz": gzip.compress(b"zip")})
    assert read_settings([zipped]).scheduler_names == ("zip",)
    assert read_settings([zipped, configmap({NAMES: "later"})]).scheduler_names == ("later",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"plain", "not gzipped"),
        (gzip.compress(b"corral")[:-6], "not gzipped"),
        (gzip.compress(b"\xff"), "not gzipped UTF-8"),
        (gzip.compress(bytes(MAX_UNZIPPED_BYTES + 1), 1), "limit of 16 MiB"),
    ],
    ids=["plain", "cut short", "binary", "too large"],
)
def test_a_bad_gzipped_value_is_refused_by_name(content, cause):
    with pytest.raises(InvalidInput, match=f"{NAMES}.gz in ConfigMap corral-config: .*{cause}"):
        read_settings([configmap(binary={f"{NAMES}.gz": content})])


def test_unknown_keys_are_ignored_even_if_unreadable():
    assert read_settings([configmap({"other": "?"}, binary={"other.gz": b"?"})]) == Settings()


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (NAMES, " , ", "at least one"),
        (NAMES, 'corral,Two"]', "'Two\"]' is not a scheduler name"),
        (UNIQUE, "yes", "'yes' is not true or false"),
        (SELECTOR, "batch", "'batch' is not of the form key=value"),
        ("admissionController.tolerations", "{}", "not a JSON list"),
    ],
)
def test_a_bad_value_is_refused_naming_key_configmap_and_cause(key, value, cause):
    with pytest.raises(InvalidInput) as raised:
        read_settings([configmap({key: value})])
    assert str(raised.value).startswith(f"{key} in ConfigMap corral-config: ")
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("text", "seconds"), [("10m", 600), ("1h30m", 5400), ("1.5S", 1.5), ("250ms", 0.25)]
)
def test_durations_are_read_as_in_go(text, seconds):
    assert values.duration_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "0s", "-1m", "1d", "1 m", "9" * 30 + "h"])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(InvalidInput, match=r"duration|above zero"):
        values.duration_seconds(text)
