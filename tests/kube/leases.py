"""What the API server does with one Lease."""

import json

from core.kube.errors import ApiError


class LeaseStore:
    def __init__(self):
        self.stored = None
        self._version = 0

    @property
    def holder(self):
        return self.stored and self.stored["spec"].get("holderIdentity")

    def answer(self, request):
        """A reply as a transport would give it."""
        if request.method == "PUT":
            wanted = json.loads(request.body)
            version = wanted["metadata"].get("resourceVersion")
            if version != (self.stored and self.stored["metadata"]["resourceVersion"]):
                return ApiError(409 if version else 422, "the object has been modified")
            self.put(wanted)
        return json.dumps(self.stored).encode() if self.stored else ApiError(404, "not found")

    def put(self, lease):
        self._version += 1
        lease["metadata"]["resourceVersion"] = str(self._version)
        self.stored = lease

    def call(self, lease, now):
        """Make the calls that are due."""
        while not lease.is_over and lease.wake_at <= now:
            lease.settle(self.answer(lease.request(now, now)), now)
