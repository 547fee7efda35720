import random

from core.queues.heap import Heap


def test_the_first_item_always_has_the_lowest_key():
    rng, heap, model = random.Random(3), Heap(), {}
    for _ in range(5000):
        item = rng.randrange(40)
        if rng.random() < 0.4:
            heap.discard(item)
            model.pop(item, None)
        else:
            model[item] = rng.randrange(100)
            heap.put(item, model[item])
        assert set(heap) == set(model)
        assert not model or model[heap.first()] == heap.first_key() == min(model.values())
