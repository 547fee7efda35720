"""A function from a request and settings to a patch or a refusal.

It does no I/O, and gives a dry run the same answer.
"""

from core.config.filtering import is_processed
from core.config.settings import Settings
from core.model.errors import InvalidInput
from core.model.objects import Meta
from webhook.callers import Caller
from webhook.creation import review_new_pod
from webhook.guards import review_binding, review_update
from webhook.review import BINDING, POD, WORKLOADS, Consent, Refusal, Request, Verdict
from webhook.templates import review_workload


def mutate(request: Request, settings: Settings, selected: Meta | None, scheduler: str) -> Verdict:
    """`selected` is the request's namespace, or `None` if the configuration does not select it.

    `scheduler` is the user name of Corral's own.
    """
    managed = selected if selected and is_processed(selected, settings) else None
    caller = Caller(request.user_info, settings, request.user_info.username == scheduler)
    try:
        if request.kind == POD and request.operation == "CREATE":
            return review_new_pod(request.pod(), caller, managed)
        if request.kind == POD and request.operation == "UPDATE":
            return review_update(request.old_pod(), request.pod(), caller)
        if request.kind == BINDING:
            return review_binding(request.binding(), is_managed=managed is not None)
        if request.kind in WORKLOADS:
            return review_workload(request, caller, is_managed=managed is not None)
    except InvalidInput as error:
        return Refusal(str(error))
    return Consent()
