"""Queue files and pods that name their queue, application and user."""

from core.config.queue_file import parse_queue_file
from core.model import keys
from core.model.actions import Bind
from tests.builders import pod, queue_file, run_by


def tree(*children, root="submitacl: '*'", partition=""):
    """Each argument holds the fields of a mapping, in YAML's flow style without the braces."""
    queues = ", ".join(f"{{{child}}}" for child in children)
    top = ", ".join(filter(None, ("name: root", root, f"queues: [{queues}]")))
    return queue_file(f"partitions: [{{name: default, queues: [{{{top}}}], {partition}}}]")


def configure(world, *children, **rest):
    configmap = tree(*children, **rest)
    # The engine would only log a mistake, and carry on with the last file.
    parse_queue_file(configmap["data"]["queues.yaml"])
    world.add(configmap)


def member(name, queue="", *, app=None, user="ann", groups=(), cpu="1", **fields):
    """Its application is its name up to a dash, unless `app` is given. Empty means none."""
    app = name.partition("-")[0] if app is None else app
    labels = {key: value for key, value in ((keys.QUEUE, queue), (keys.APP_ID, app)) if value}
    return pod(name, cpu=cpu, labels=labels, annotations=run_by(user, *groups), **fields)


def members(app, count, queue="", **fields):
    return [member(f"{app}-{number}", queue, **fields) for number in range(count)]


def turns(world):
    """The pods in the order that they were bound."""
    world.settle()
    return [bind.pod.metadata.name for bind in world.done(Bind)]


def queue_of(world, name):
    """As its Binding records it."""
    world.settle()
    return world.get(name)["metadata"]["annotations"].get(keys.BOUND_QUEUE)


def states(world):
    return [(each.name, each.state) for each in world.stories()]
