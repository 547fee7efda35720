"""A trace is the sizes of a cluster's nodes and of its pods: read from files, or generated."""

import csv
import random
from dataclasses import dataclass
from typing import NamedTuple

from tests import builders
from tests.bench.client import BenchError
from tests.bench.objects import GPU, NAMESPACES, node_name

NODE_LIST, POD_LIST = "openb_node_list_gpu_node.csv", "openb_pod_list_default.csv"
MOST_GPUS, MOST_PODS = 100_000, 500_000


class Size(NamedTuple):
    gpus: int
    cpu_millis: int
    memory_mib: int

    def fields(self):
        extra = {GPU: self.gpus} if self.gpus else None
        return {"cpu": f"{self.cpu_millis}m", "memory": f"{self.memory_mib}Mi", "extra": extra}


@dataclass(frozen=True)
class Trace:
    nodes: list[Size]
    pods: list[Size]

    @property
    def gpus(self):
        return sum(size.gpus for size in self.nodes)

    def node_objects(self):
        return [builders.node(node_name(n), **size.fields()) for n, size in enumerate(self.nodes)]


def pod_objects(sizes):
    return [
        builders.pod(f"pod-{number:06}", namespace=NAMESPACES[0], **size.fields())
        for number, size in enumerate(sizes)
    ]


def read(path, node_list=None):
    """`path` is a pod list in Alibaba's format, or the folder that holds the default one."""
    pod_list = path / POD_LIST if path.is_dir() else path
    pods = _sizes(pod_list, "num_gpu")
    trace = Trace(_sizes(node_list or pod_list.with_name(NODE_LIST), "gpu"), pods)
    if trace.gpus > MOST_GPUS:
        raise BenchError(f"the nodes have {trace.gpus:,} GPUs, and the limit is {MOST_GPUS:,}")
    return trace


def _sizes(path, gpu_column):
    columns = gpu_column, "cpu_milli", "memory_mib"
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
    except (OSError, UnicodeError, csv.Error) as error:
        raise BenchError(f"{path} cannot be read as UTF-8 CSV: {error}") from error
    header = [name.strip().lower() for name in rows[0][1]] if rows else []
    if any(header.count(name) != 1 for name in columns):
        raise BenchError(f"{path}: the first line must name {', '.join(columns)}, between commas")
    sizes = []
    for line, row in rows[1:]:
        if len(row) < len(header) or any(cell.strip() for cell in row[len(header) :]):
            raise BenchError(f"{path}, line {line}: {len(row)} fields, not {len(header)}")
        if row[0].strip().lower() == "total":
            raise BenchError(f"{path}, line {line}: remove this row of totals")
        cells = {name: row[header.index(name)].strip() for name in columns}
        for name, cell in cells.items():
            if not cell.isdecimal() or len(cell) > 12:
                raise BenchError(f"{path}, line {line}: {name} {cell!r} is not 1 to 12 digits")
        sizes.append(Size(*map(int, cells.values())))
    if not any(size.gpus for size in sizes):
        raise BenchError(f"{path}: no line has a GPU")
    return sizes


def generate(node_count=600):
    """Training, serving and data preparation, on machines with 6 to 32 cores to a GPU."""
    rng = random.Random(0)
    machines = {(8, 96, 768): 5, (8, 64, 512): 2, (4, 48, 192): 3, (4, 24, 128): 1, (2, 64, 256): 3}
    nodes = [
        Size(gpus, cores * 1000, gib * 1024)
        for gpus, cores, gib in rng.choices(list(machines), machines.values(), k=node_count)
    ]
    pods = []
    for gpus in rng.choices((0, 1, 2, 4, 8), (12, 82, 3, 2, 1), k=4000):
        cores = rng.choice((2, 4, 8, 12, 16) if gpus < 2 else (4, 8, 11)) * max(gpus, 1)
        pods.append(Size(gpus, cores * 1000, cores * rng.choice((2, 4, 6)) * 1024))
    return Trace(nodes, pods)
