"""The kinds of work that users submit. To add one, subclass `Workload` and list it here."""

from tests.simulation.workloads.apart import Apart
from tests.simulation.workloads.daemons import Daemons
from tests.simulation.workloads.devices import WithDevices
from tests.simulation.workloads.gangs import DriverGang, JobGang
from tests.simulation.workloads.plain import Plain
from tests.simulation.workloads.volumes import GangWithVolumes, WithVolume

# Each with how often it is drawn.
KINDS = {
    Plain: 8,
    Apart: 2,
    JobGang: 5,
    DriverGang: 6,
    WithVolume: 3,
    GangWithVolumes: 2,
    WithDevices: 3,
    Daemons: 2,
}
