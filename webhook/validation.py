"""The hook that refuses a bad settings ConfigMap when it is applied, and warns of an odd one."""

from collections.abc import Iterable

from core.config.findings import errors_in, summary
from core.config.review import review_configmap
from core.model.objects import ConfigMap
from webhook.review import Consent, Refusal, Request, Verdict

_MAX_WARNINGS = 20


def validate_settings(review: Request, stored: Iterable[ConfigMap]) -> Verdict:
    findings = review_configmap(review.configmap(), stored)
    if errors := errors_in(findings):
        return Refusal(summary(errors))
    # kubectl puts "Warning:" before each.
    warnings = [f"{f.kind}: {f}".removeprefix("warning: ") for f in findings[:_MAX_WARNINGS]]
    if more := len(findings[_MAX_WARNINGS:]):
        warnings.append(f"corral validate lists {more} more")
    return Consent(warnings=warnings)
