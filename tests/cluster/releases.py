"""Fitting a release that the real helm installed to a Corral that runs as local processes."""

from core.sandbox import install

HOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


def route_webhook_to_this_machine(box, namespace):
    service = {"type": "ExternalName", "externalName": "localhost", "clusterIP": ""}
    box.api.patch("Service", install.WEBHOOK, {"spec": service}, namespace)
    for kind in HOOKS:
        hooks = box.api.get(kind, "corral")["webhooks"]
        for hook in hooks:
            hook["clientConfig"]["service"]["port"] = box.webhook_port
        box.api.patch(kind, "corral", {"webhooks": hooks})
