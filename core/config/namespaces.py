"""The annotations by which a namespace sets the terms of its dynamic queue."""

from core.config.partition import Terms
from core.model.objects import Meta


def namespace_terms(namespace: Meta, base: Terms) -> Terms:
    return base
