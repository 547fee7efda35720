import json
from random import Random
from urllib.parse import parse_qsl, urlsplit

import pytest

from core.kube.errors import ApiError, KubeError, Unreachable
from core.kube.watch import Watch
from core.model.devices import ResourceClaim
from core.model.events import Deleted
from core.model.pods import Pod
from tests.builders import pod


def stored(name, uid=None, version="1", **fields):
    return pod(name, meta={"uid": uid or name, "resourceVersion": version}, **fields)


def line(kind, thing):
    return json.dumps({"type": kind, "object": thing}).encode() + b"\n"


def brief(changes):
    return [("-" if isinstance(c, Deleted) else "+") + c.object.metadata.uid for c in changes]


def query(watch, now=0):
    return dict(parse_qsl(urlsplit(watch.request(now).path).query))


def page(watch, *items, version="10", more=""):
    watch.request(0)
    body = {"metadata": {"resourceVersion": version, "continue": more}, "items": items}
    return [*watch.feed(json.dumps(body).encode()), *watch.ended(0), *watch.unread()]


def watching(*items, **options):
    watch = Watch(Pod, random=Random(1), **options)
    page(watch, *items)
    watch.request(0)
    return watch


def expire(watch):
    watch.failed(ApiError(410, "too old"), 0)


def test_only_the_last_page_ends_a_list_and_the_watch_starts_from_its_version():
    watch = Watch(Pod, field_selector="a!=b")
    assert query(watch).keys() == {"limit", "fieldSelector"}
    assert brief(page(watch, stored("a"), more="x+y")) == ["+a"]
    assert query(watch)["continue"] == "x+y"
    assert page(watch, more="z") == []
    assert not watch.synced
    page(watch, version="42")
    assert watch.synced
    asked = query(watch)
    assert (asked["resourceVersion"], asked["fieldSelector"]) == ("42", "a!=b")
    assert asked["watch"] == asked["allowWatchBookmarks"] == "true"


def test_a_page_that_nobody_took_early_comes_with_the_next_answer_even_after_a_failure():
    watch = Watch(Pod)
    watch.request(0)
    first = {"metadata": {"resourceVersion": "9", "continue": "more"}, "items": [stored("a")]}
    assert not [*watch.feed(json.dumps(first).encode()), *watch.ended(0)]
    watch.request(0)
    watch.failed(Unreachable("cut"), 0)
    assert brief(page(watch, stored("b"))) == ["+a", "+b"]


def test_a_list_that_may_lag_is_read_from_the_cache():
    assert query(Watch(Pod, may_lag=True))["resourceVersion"] == "0"


def test_the_read_deadline_outlasts_the_server_s_own():
    request = watching().request(0)
    assert request.deadline_seconds > int(dict(parse_qsl(request.path))["timeoutSeconds"])


def test_a_bookmark_only_advances_the_version():
    watch = watching()
    assert not list(watch.feed(line("BOOKMARK", {"metadata": {"resourceVersion": "77"}})))
    assert not list(watch.ended(100))
    assert query(watch)["resourceVersion"] == "77"


def test_a_line_of_megabytes_may_arrive_in_pieces():
    watch, text = watching(), line("ADDED", stored("big", annotations={"a": "x" * 3_000_000}))
    chunks = (text[start : start + 4096] for start in range(0, len(text), 4096))
    assert brief(change for chunk in chunks for change in watch.feed(chunk)) == ["+big"]


def test_an_error_event_delivers_what_came_before_it_and_410_relists():
    watch = watching()
    changes = watch.feed(line("ADDED", stored("a")) + line("ERROR", {"code": 410, "status": "F"}))
    assert brief([next(changes)]) == ["+a"]
    with pytest.raises(ApiError) as caught:
        next(changes)
    watch.failed(caught.value, 0)
    assert query(watch).keys() == {"limit"}
    assert (watch.synced, watch.current) == (True, False)


def test_a_relist_is_a_diff_in_which_a_new_uid_is_a_delete_and_an_add():
    watch = watching(stored("gone"), stored("kept"), stored("again", "old"))
    expire(watch)
    assert brief(page(watch, stored("again", "new"), more="m")) == ["-old", "+new"]
    assert not watch.current
    kept, gone = page(watch, stored("kept"))
    assert brief([kept, gone]) == ["+kept", "-gone"]
    assert gone.object.metadata.key == "default/gone"
    assert watch.current


def test_an_object_that_does_not_decode_is_logged_and_its_last_good_version_stands(caplog):
    watch, broken = watching(stored("a")), stored("a", version="11", priority="high")
    assert brief(watch.feed(line("MODIFIED", broken))) == []
    assert "default/a" in caplog.text
    assert query(watch)["resourceVersion"] == "11"
    expire(watch)
    assert brief(page(watch, broken, stored("b"))) == ["+b"]
    assert brief(watch.feed(line("DELETED", broken))) == ["-a"]


@pytest.mark.parametrize("levels", [150, 990, 10_000])
def test_an_object_nested_as_deeply_as_the_api_server_allows_is_read(levels):
    def deepened(text):
        return text.replace(b'"DEEP"', b'{"f:}\\"[":' * levels + b"{}" + b"}" * levels)

    deep = stored("deep", cpu="3", annotations={"note": '{["\\' * 200})
    deep["metadata"]["managedFields"] = [{"fieldsV1": "DEEP"}]
    listed = {"metadata": {"resourceVersion": "1"}, "items": [deep, stored("after")]}
    watch = Watch(Pod)
    watch.request(0)
    seen = [*watch.feed(deepened(json.dumps(listed).encode())), *watch.ended(0)]
    watch.request(0)
    seen += watch.feed(deepened(line("MODIFIED", deep)))
    assert brief(seen) == ["+deep", "+after", "+deep"]
    assert seen[0] == seen[2]
    assert seen[0].object.metadata.annotations == deep["metadata"]["annotations"]
    assert seen[0].object.spec.containers[0].resources.requests == {"cpu": "3"}


def test_an_answer_that_is_not_json_is_a_failure_and_leads_to_a_list():
    watch = watching()
    with pytest.raises(KubeError, match="not a Kubernetes API server"):
        list(watch.feed(b"<html>\n"))
    assert "limit" in query(watch)


def test_a_watch_that_closes_at_once_is_not_reopened_at_once():
    with pytest.raises(Unreachable):
        list(watching().ended(0.1))


def test_pauses_grow_to_a_limit_obey_retry_after_and_start_over_after_a_good_run():
    watch = watching()
    pauses = [watch.failed(Unreachable("cut"), 0) for _ in range(2000)]
    assert 0.8 <= pauses[0] < pauses[1] < pauses[2] < 30 <= pauses[-1] < 38
    assert watch.failed(Unreachable("cut"), 60) <= 1
    assert watch.failed(ApiError(429, "busy", 9), 0) >= 9


def test_a_server_that_was_down_for_long_is_asked_again_soon():
    watch = watching()
    assert max(watch.failed(Unreachable("refused", sent=False), 0) for _ in range(50)) <= 4
    assert watch.failed(ApiError(410, "too old"), 0) <= 1


def test_the_expiry_that_ends_an_outage_is_not_waited_out_unless_it_repeats():
    watch = watching()
    assert [watch.failed(Unreachable("cut"), 0) for _ in range(7)][-1] > 20
    pauses = []
    for _ in range(7):
        pauses.append(watch.failed(ApiError(410, "too old"), 0))
        page(watch)
    assert pauses[0] <= 1 < 20 < pauses[-1]


def catching_up(goal, **options):
    watch = watching(**options)
    watch.catch_up()
    assert query(watch) == {"limit": "1"}
    assert page(watch, stored("any"), version=goal, more="m") == []
    return watch


def test_a_watch_has_caught_up_once_it_reaches_the_version_that_was_stored():
    watch = catching_up("100")
    assert (query(watch)["resourceVersion"], query(watch)["timeoutSeconds"]) == ("10", "1")
    assert brief(watch.feed(line("ADDED", stored("a", version="99")))) == ["+a"]
    assert watch.is_catching_up
    list(watch.feed(line("ADDED", stored("b", version="100"))))
    assert (watch.is_catching_up, watch.current) == (False, True)
    assert int(query(watch)["timeoutSeconds"]) > 60
    assert not catching_up("10").is_catching_up


def test_a_quiet_watch_has_caught_up_only_once_a_whole_replay_was_empty():
    watch = catching_up("100")
    watch.request(0)
    list(watch.feed(line("ADDED", stored("a", version="11"))))
    list(watch.ended(1))
    watch.request(1)
    watch.failed(Unreachable("cut"), 2)
    assert watch.is_catching_up
    watch.request(3)
    list(watch.ended(4))
    assert not watch.is_catching_up


@pytest.mark.parametrize("heard", [b"", line("ADDED", stored("a", version="99"))])
def test_a_replay_that_ends_short_of_the_version_proves_nothing_and_leads_to_a_list(heard):
    watch = catching_up("100", needs_proof=True)
    watch.request(0)
    list(watch.feed(heard))
    list(watch.ended(1))
    assert watch.is_catching_up
    assert query(watch).keys() == {"limit"}
    assert brief(page(watch, stored("missed"), version="100"))[0] == "+missed"
    assert (watch.is_catching_up, watch.current) == (False, True)


def test_a_list_catches_up_only_if_it_began_late_enough():
    watch = watching()
    expire(watch)
    page(watch, more="stale")
    watch.catch_up()
    assert "continue" not in query(watch)
    page(watch)
    assert not watch.is_catching_up


def test_a_watch_must_open_soon_only_while_it_counts_as_current():
    watch = watching()
    assert watch.request(0).open_seconds == 5
    watch.failed(Unreachable("late"), 5)
    assert watch.request(6).open_seconds is None


@pytest.mark.parametrize("seed", range(30))
def test_whatever_breaks_the_events_rebuild_what_the_server_holds(seed):
    random, watch = Random(seed), Watch(Pod, random=Random(seed))
    server, history, mirror, snapshot = {}, [b""], {}, []

    def change_something():
        name, version = random.choice("abcdef"), str(len(history))
        kind = random.choice(("MODIFIED", "DELETED")) if name in server else "ADDED"
        uid = server.pop(name)["metadata"]["uid"] if name in server else name + version
        history.append(line(kind, stored(name, uid, version)))
        if kind != "DELETED":
            server[name] = stored(name, uid, version)

    def deliver(changes):
        for change in changes:
            meta = change.object.metadata
            if isinstance(change, Deleted):
                assert mirror.pop(meta.name)[0] == meta.uid
            else:
                assert mirror.get(meta.name, (meta.uid,))[0] == meta.uid
                mirror[meta.name] = (meta.uid, meta.resource_version)

    for step in range(70):
        stormy = step < 60
        for _ in range(random.randrange(4) if stormy else 0):
            change_something()
        asked = query(watch)
        if "watch" in asked:
            body = b"".join(history[int(asked["resourceVersion"]) + 1 :])
        else:
            if "continue" not in asked:
                snapshot, version = list(server.values()), str(len(history) - 1)
            start = int(asked.get("continue", 0))
            more = str(start + 2) if snapshot[start + 2 :] else ""
            meta = {"resourceVersion": version, "continue": more}
            body = json.dumps({"metadata": meta, "items": snapshot[start : start + 2]}).encode()
        split = random.randint(0, len(body))
        deliver(watch.feed(body[:split]))
        if stormy and random.random() < 0.4:
            watch.failed(random.choice((Unreachable("cut"), ApiError(410, "too old"))), 0)
        else:
            deliver(watch.feed(body[split:]))
            deliver(watch.ended(100))

    metas = [each["metadata"] for each in server.values()]
    assert mirror == {meta["name"]: (meta["uid"], meta["resourceVersion"]) for meta in metas}


def test_an_optional_kind_that_is_not_served_counts_as_empty_until_it_is():
    watch, missing = Watch(ResourceClaim), ApiError(404, "not found")
    assert watch.first_list_failed(missing, 0) == 0
    assert (watch.synced, watch.current) == (True, True)
    watch.catch_up()
    assert watch.failed(missing, 0) >= 60
    assert (watch.current, watch.is_catching_up) == (True, False)
    assert brief(page(watch, stored("a"), more="x")) == ["+a"]
    assert not watch.current
    page(watch)
    watch.failed(missing, 0)
    assert not watch.current
