from core.model.actions import Create
from tests.builders import node
from tests.gangs.jobs import gang, gang_member, group, placeholders


def test_a_gang_takes_no_room_until_every_member_fits(world):
    world.add(node("a", cpu="4"), *gang("train", 3, cpu="2"))
    assert world.bound() == {}
    assert {world.reason(f"train-{n}") for n in range(3)} == {"Unschedulable"}

    world.add(node("b", cpu="2"))
    assert len(world.bound()) == 3
    world.advance(60)
    assert world.done(Create) == []


def test_placeholders_stand_in_for_executors_and_give_them_their_room(world):
    groups = [group("driver", 1), group("executor", 3)]
    world.add(node("a", cpu="4"), gang_member("spark-driver", "driver", groups))
    assert world.bound() == {}
    world.advance(2)
    assert list(placeholders(world).values()) == ["a"] * 3
    assert world.node_of("spark-driver") == "a"

    world.add(*gang("rival", 1), *(gang_member(f"spark-{n}", "executor") for n in range(3)))
    assert sorted(world.bound()) == ["spark-0", "spark-1", "spark-2", "spark-driver"]
    assert placeholders(world) == {}
