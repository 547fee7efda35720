from tests.builders import node
from tests.queues.trees import configure, member, members


def test_freed_room_is_held_for_the_pod_that_paid_for_it(world):
    configure(world, "name: a", "name: b, resources: {guaranteed: {vcore: 5}}")
    world.pods_go_at_once = False
    world.add(node("n", cpu="8"), member("a-1", "root.a", cpu="4"), member("b-1", "root.b"))
    world.settle()
    world.add(member("b-2", "root.b", cpu="4"))
    assert world.victims() == ["a-1"]
    assert world.get("b-2")["status"]["nominatedNodeName"] == "n"

    world.restart()
    world.add(member("a-2", "root.a", cpu="4", priority=9))
    world.advance(20)
    world.finish_terminating()
    assert sorted(world.bound()) == ["b-1", "b-2"]
    assert world.victims() == ["a-1"]


def test_a_queue_gets_back_its_guarantee_and_no_more(world):
    configure(world, "name: a", "name: b, resources: {guaranteed: {vcore: 2}}")
    world.add(node("n", cpu="4"), *members("a", 4, "root.a"))
    world.settle()
    world.add(*members("b", 3, "root.b"))
    assert world.victims() == ["a-3", "a-2"]
    assert sorted(world.bound()) == ["a-0", "a-1", "b-0", "b-1"]
