import json

import pytest

from core.model.errors import InvalidInput
from tests.fuzz.selectors import fuzz_selectors
from tests.fuzz.targets import GROUPS, TARGETS, fuzz, task_groups

COUNT = 1000


@pytest.mark.parametrize("name", TARGETS)
def test_each_input_gives_a_sound_value_or_one_short_line_of_error(name):
    outcomes = fuzz(name, COUNT, seed=1)
    assert outcomes["values"] > COUNT / 50, "too few inputs get past the first check"


def test_no_device_selector_crashes_or_stalls_the_process():
    outcomes = fuzz_selectors(COUNT, seed=1)
    assert min(outcomes[each] for each in ("answered", "failed", "refused")) > COUNT / 10


@pytest.mark.parametrize("field", ["minResource", "labels", "nodeSelector"])
@pytest.mark.parametrize("key", ["", "a\nb", "a" * 5000], ids=["empty", "two lines", "long"])
def test_a_task_group_whose_placeholders_could_not_be_created_is_refused(field, key):
    with pytest.raises(InvalidInput, match=f"group 1: {field}: .{{2,90}} is not a valid key"):
        task_groups(json.dumps([GROUPS[0] | {field: {key: "1"}}]))
