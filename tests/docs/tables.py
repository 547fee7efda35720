"""The parts of the manual that are made from the code. Each function in `TABLES` gives Markdown."""

import ast
import inspect
import re
from collections import defaultdict
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace

import typer.main
import yaml
from prometheus_client.parser import text_string_to_metric_families

from core.cli.main import app as corral
from core.config.settings import KEYS, QUEUE_FILE, Settings
from core.doctor.permissions import granted
from core.model import keys
from core.model.reasons import Reason
from core.sandbox.install import SCHEDULER, WEBHOOK
from tests import builders
from tests.manifests.chart import CHART, helm
from tests.queues.trees import members
from tests.server.served import Served
from webhook.app import create_app
from webhook.cli import app as corral_webhook

PROGRAMS = {"corral": corral, "corral-webhook": corral_webhook}


class Undescribed(Exception):
    pass


def described(name, text):
    if not (text or "").strip():
        raise Undescribed(f"{name} has no description beside its definition")
    return " ".join(text.split())


def descriptions(source):
    """The string under each assignment in a module or a class, by the name that is assigned."""
    tree = ast.parse(source)
    body = tree.body[0].body if isinstance(tree.body[0], ast.ClassDef) else tree.body
    found = defaultdict(str)
    for statement, following in pairwise(body):
        match statement, following:
            case (
                ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = text
    return found


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def code(*words):
    return ", ".join(f"`{word}`" for word in words if word != "")


def settings():
    texts, defaults = descriptions(inspect.getsource(Settings)), Settings()
    rows = [(code(QUEUE_FILE), "", described(QUEUE_FILE, texts["partition"]))]
    for key, (field, parse) in KEYS.items():
        default = getattr(defaults, field)
        spelled = ",".join(default) if isinstance(default, tuple) else str(default)
        if isinstance(default, bool):
            spelled = spelled.lower()
        elif field.endswith("_seconds"):
            spelled += "s"
        assert parse(spelled) == default, f"{key} does not read {spelled!r} as its default"
        rows.append((code(key), code(spelled), described(key, texts[field])))
    return table(("Key", "Default", "Meaning"), rows)


def annotations(source=None):
    source = source or inspect.getsource(keys)
    texts, sections = descriptions(source), []
    # What stands above the first heading names Corral's own objects.
    _, *parts = re.split(r"^\n# (.+)\n(?!SETTINGS_)", source, flags=re.MULTILINE)
    for heading, part in zip(parts[::2], parts[1::2], strict=True):
        rows = []
        for name, key in re.findall(r'^([A-Z_]+) = "(.+)"', part, re.MULTILINE):
            where, _, meaning = described(key, texts[name]).partition(": ")
            rows.append((code(key), where, described(key, meaning)))
        sections.append(f"## {heading}\n\n{table(('Key', 'Where', 'Meaning'), rows)}")
    return "\n\n".join(sections)


def reasons():
    texts = descriptions(inspect.getsource(Reason))
    rows = [(code(reason), described(reason, texts[reason.name])) for reason in Reason]
    return table(("Reason", "Meaning"), rows)


def _metric_rows(scraped):
    """Names come from the HELP lines, since the parser takes `_total` off a counter's."""
    text = scraped.decode()
    names = re.findall(r"^# HELP (\S+)", text, re.MULTILINE)
    rows = {}
    for served, family in zip(names, text_string_to_metric_families(text), strict=True):
        name = re.sub(r"[a-z]+(?=_node_usage_total)", "RESOURCE", served)
        name = re.sub(r"root\w*(?=_queue_container)", "QUEUE", name)
        labels = {label: None for each in family.samples for label in each.labels if label != "le"}
        rows[name] = code(name), family.type, code(*labels), described(name, family.documentation)
    return rows


def _scheduler_metrics(prefix):
    """Scrapes a cluster in which every metric has a series."""
    pressure = builders.taint("node.kubernetes.io/disk-pressure")
    with Served() as served:
        served.world.add(builders.node("a", taints=[pressure]), builders.node("b", cpu="1"))
        served.call(served.world.add, *members("job", 2))
        rows = _metric_rows(served.request("/metrics").data)
    return _metric_table(rows, prefix)


def _metric_table(rows, prefix):
    chosen = [row for name, row in rows.items() if name.startswith(prefix)]
    return table(("Name", "Type", "Labels", "Meaning"), chosen)


def webhook_metrics():
    upkeep = SimpleNamespace(expires=datetime.now(UTC))
    scraped = create_app(None, None, upkeep, "corral").test_client().get("/metrics").data
    return _metric_table(_metric_rows(scraped), "corral_")


def _commands(path, command):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", child)


def _parameter_row(path, command, parameter):
    default = parameter.show_default
    if not isinstance(default, str):
        default = code(parameter.default) if parameter.default else ""
    meaning = described(f"{path} {parameter.opts[0]}", parameter.help)
    spelling, _ = parameter.get_help_record(typer.Context(command))
    if parameter.param_type_name == "argument":
        spelling = spelling.split()[0]
    return code(spelling.replace("<int range>", "<int>")), default, meaning


def commands(programs=PROGRAMS):
    """A flag that many commands share word for word is described once, at the end."""
    everything = {
        path: (command, [_parameter_row(path, command, each) for each in command.params])
        for name, app in programs.items()
        for path, command in _commands(name, typer.main.get_command(app))
    }
    rows = [row for _, own in everything.values() for row in own]
    most_used = {row[0]: row for row in sorted(rows, key=rows.count)}
    shared = [row for row in most_used.values() if rows.count(row) > 3]
    headings, parts = ("Argument", "Default", "Meaning"), []
    for path, (command, own) in everything.items():
        described(path, command.help)
        parts += [f"## {path}", inspect.cleandoc(command.help)]
        if particular := [row for row in own if row not in shared]:
            parts.append(table(headings, particular))
        if common := [re.search(r"--[\w-]+", row[0])[0] for row in own if row in shared]:
            parts.append(f"[Shared flags](#shared-flags): {code(*common)}.")
    return "\n\n".join([*parts, "## Shared flags", table(headings, sorted(shared))])


def chart_values():
    return f"```yaml\n{(CHART / 'values.yaml').read_text()}```"


def alerts():
    rendered = helm("template", CHART, "--set=monitoring.alerts=true")
    documents = filter(None, yaml.safe_load_all(rendered))
    [rules] = [each["spec"] for each in documents if each["kind"] == "PrometheusRule"]
    rows = [
        (
            code(rule["alert"]),
            rule["labels"]["severity"],
            code(re.sub(r'\{namespace="\w+"\}|namespace="\w+",', "", rule["expr"])),
            rule.get("for", ""),
            described(rule["alert"], rule["annotations"]["summary"]),
        )
        for group in rules["groups"]
        for rule in group["rules"]
    ]
    return table(("Alert", "Severity", "Condition", "For", "Meaning"), rows)


def permissions():
    rows = []
    for account in (SCHEDULER, WEBHOOK):
        verbs, resources = defaultdict(list), defaultdict(list)
        for right in sorted(granted(account, keys.SYSTEM_NAMESPACE)):
            resource, slash, part = right.resource.partition("/")
            # Built-in groups are left out, as kubectl lets one do.
            group = f".{right.group}" if resource == "podgroups" else ""
            named = f" named `{right.name}`" if right.name else ""
            scope = "Own namespace" if right.namespace else "Cluster"
            verbs[scope, code(resource + group + slash + part) + named].append(right.verb)
        for (scope, resource), allowed in verbs.items():
            resources[scope, ", ".join(allowed)].append(resource)
        rows += [(code(account), *key, ", ".join(resources[key])) for key in sorted(resources)]
    return table(("Account", "Scope", "Verbs", "Resources"), rows)


TABLES = {
    "settings": settings,
    "annotations": annotations,
    "reasons": reasons,
    "corral-metrics": lambda: _scheduler_metrics("corral_"),
    "yunikorn-metrics": lambda: _scheduler_metrics("yunikorn_"),
    "webhook-metrics": webhook_metrics,
    "commands": commands,
    "chart-values": chart_values,
    "alerts": alerts,
    "permissions": permissions,
}
