"""The HTTP routes. They decode, look things up and encode; `mutation` decides.

The path tells why the API server called, so the scope is set in the webhook configuration alone.
"""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import Protocol

from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from core.kube.errors import KubeError
from core.model.errors import InvalidInput, quoted
from core.model.objects import Meta
from webhook.caches import LiveSettings, Namespaces
from webhook.callers import scheduler_account
from webhook.mutation import mutate
from webhook.review import (
    MAX_REVIEW_BYTES,
    Refusal,
    Request,
    Verdict,
    decode_request,
    encode_response,
)
from webhook.validation import validate_settings

log = logging.getLogger(__name__)

_JSON = "application/json"
_SETTINGS_WAIT_SECONDS = 3

FindManaged = Callable[[str], Meta | None]


class Upkeep(Protocol):
    """What the probes and metrics tell of the loop that looks after the certificate."""

    @property
    def published(self) -> bool: ...

    @property
    def is_stuck(self) -> bool: ...

    @property
    def expires(self) -> datetime: ...


def create_app(
    namespaces: Namespaces,
    settings: LiveSettings,
    upkeep: Upkeep,
    system_namespace: str,
) -> Flask:
    scheduler = scheduler_account(system_namespace)
    app = Flask(__name__, static_folder=None)
    # Flask silently cuts a chunked body short at this length. The extra byte shows that it did.
    app.config["MAX_CONTENT_LENGTH"] = MAX_REVIEW_BYTES + 1

    def judge(review: Request, find_managed: FindManaged) -> Verdict:
        if not review.namespace:
            return Refusal("the review has no request.namespace")
        # A worker that has just replaced another takes calls before its first list is back.
        if not (settings.loaded.is_set() or settings.loaded.wait(_SETTINGS_WAIT_SECONDS)):
            return Refusal("the webhook has not read its settings yet; try again", 503)
        try:
            managed = find_managed(review.namespace)
        except KubeError as error:
            message = f"cannot read namespace {quoted(review.namespace)}: {error}"
            log.warning("refusing a request: %s", message)
            return Refusal(message, 503)
        return mutate(review, settings.current, managed, scheduler)

    def respond(decide: Callable[[Request], Verdict]) -> Response:
        if request.mimetype != _JSON:
            return _text(f"the content type must be {_JSON}", 415)
        if len(body := request.get_data()) > MAX_REVIEW_BYTES:
            raise RequestEntityTooLarge
        review = decode_request(body)
        return Response(encode_response(review.uid, decide(review)), content_type=_JSON)

    def answer(find_managed: FindManaged) -> Response:
        return respond(lambda review: judge(review, find_managed))

    @app.post("/mutate")
    def in_opted_in_namespace() -> Response:
        return answer(namespaces.opted_in)

    @app.post("/mutate/all")
    def in_any_namespace() -> Response:
        return answer(namespaces.get)

    @app.post("/mutate/named")
    def in_unmanaged_namespace() -> Response:
        return answer(lambda _: None)

    @app.post("/validate/settings")
    def settings_configmap() -> Response:
        return respond(lambda review: validate_settings(review, settings.configmaps.values()))

    @app.get("/healthz")
    def healthz() -> Response:
        return _text("the certificate loop is stuck", 503) if upkeep.is_stuck else _text("ok", 200)

    registry = CollectorRegistry()
    expiry = Gauge(
        "corral_webhook_certificate_expiry_timestamp_seconds",
        "When the certificate that this replica serves runs out, in Unix time.",
        registry=registry,
    )

    @app.get("/metrics")
    def metrics() -> Response:
        expiry.set(upkeep.expires.timestamp())
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/readyz")
    def readyz() -> Response:
        steps = {
            "namespaces": namespaces.watch.synced,
            "settings": settings.loaded.is_set(),
            "caBundle": upkeep.published,
        }
        waiting = ", ".join(step for step, done in steps.items() if not done)
        return _text(f"waiting for {waiting}", 503) if waiting else _text("ok", 200)

    @app.errorhandler(InvalidInput)
    def malformed(error: InvalidInput) -> Response:
        return _text(str(error), 400)

    @app.errorhandler(RequestEntityTooLarge)
    def oversized(_: RequestEntityTooLarge) -> Response:
        return _text(f"the review is larger than the limit of {MAX_REVIEW_BYTES >> 20} MiB", 413)

    @app.errorhandler(HTTPException)
    def other(error: HTTPException) -> Response:
        return _text(error.name, error.code or 500)

    return app


def _text(message: str, status: int) -> Response:
    return Response(f"{message}\n", status, mimetype="text/plain")
