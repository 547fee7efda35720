"""The page in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from core.model import keys
from tests.builders import node, pod, queue_file, run_by, taint
from tests.queues.trees import configure, member
from tests.server import browser as browsers
from tests.server import showcase

pytestmark = pytest.mark.skipif(not browsers.PATH, reason="install chromium to test the dashboard")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as running:
        yield running


@pytest.fixture
def page(browser, served):
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.url.startswith(served.url) or faults.append(asked.url))
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.set_default_timeout(120_000)
    yield page
    context.close()
    assert faults == []


def visit(page, served):
    served.call(lambda: None)
    page.goto(served.url)
    expect(page.locator("#totals")).to_contain_text("waiting")


def refresh(page):
    """As when it comes back into sight, which spares the wait for its timer."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_it_shows_queues_waiters_and_nodes_and_follows_changes(page, served, world):
    showcase.fill(world)
    visit(page, served)
    train = page.locator("tr[data-path='root.ml.train']")
    expect(train).to_contain_text("20guaranteed 12, max 20")
    bar, beyond = (train.locator(part).last.bounding_box() for part in (".bar", ".beyond"))
    assert beyond["width"] / bar["width"] == pytest.approx(8 / 20, abs=0.01)
    expect(page.get_by_role("option", name="cpu-4: degraded, empty")).to_be_visible()

    ablation = page.locator("details", has_text="ablation")
    ablation.click()
    expect(ablation).to_contain_text("Queue root.ml.train uses 20 of at most 20 nvidia.com/gpu")
    served.call(world.delete, "ablation-3")
    refresh(page)
    expect(ablation.locator(".pods")).to_have_text("1 pod")
    expect(ablation.locator("summary")).to_be_focused()
    served.call(world.delete, "pretrain-0")
    expect(ablation).to_have_count(0)


def test_it_works_by_keyboard(page, served, world):
    showcase.fill(world)
    visit(page, served)
    press = page.keyboard.press
    press("/")
    page.keyboard.type("TUNE")
    expect(page.locator("#queues th")).to_have_text(["root", "ml", "tune"])
    expect(page.locator("#waiting-note")).to_have_text("No application matches.")
    press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("details")).to_have_count(3)
    for key in ("Tab", "Tab", "Enter"):
        press(key)
    expect(page.locator("details[open]")).to_contain_text("Asks for")
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        press(key)
    expect(page.locator("#queues th")).to_have_text(["root", "etl", "ml"])
    for key in ("Tab", "End", "ArrowLeft"):
        press(key)
    expect(page.locator("#node h3")).to_have_text("gpu-3")


def test_the_theme_follows_the_system_until_one_is_chosen(page, served):
    def brightness():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(re.findall(r"\d+", colour)[0])

    page.emulate_media(color_scheme="dark")
    visit(page, served)
    assert brightness() < 50
    page.get_by_role("button", name="Light theme").click()
    visit(page, served)
    assert brightness() > 200


def test_what_users_wrote_stays_text(page, served, world):
    markup = "<img src=x><b>bold</b>"
    world.add(queue_file(""), node("a", taints=[taint("k", value=markup)]))
    world.add(pod("p", annotations=run_by("ann") | {keys.APP_ID: markup}))
    world.add(pod("q", annotations=run_by(markup) | {keys.APP_ID: "other"}))
    world.settle()
    world.add(queue_file(f"{markup}: 1"))
    visit(page, served)
    page.locator("summary").first.click()
    page.get_by_role("option").click()
    for part in ("details >> nth=0", "details >> nth=1", "#node", "#notices"):
        expect(page.locator(part)).to_contain_text(markup)
    expect(page.locator(".why dl")).to_be_visible()
    expect(page.locator("main img, #notices img, b:text('bold')")).to_have_count(0)


def test_it_says_when_the_scheduler_does_not_answer_and_recovers(page, served):
    visit(page, served)
    served.scheduler.synced = False
    refresh(page)
    expect(page.get_by_role("status")).to_contain_text("still listing the cluster")
    served.scheduler.synced = True
    refresh(page)
    expect(page.get_by_role("status")).to_be_empty()


def test_a_large_cluster_is_drawn_whole_and_any_of_it_can_be_found(page, served, world):
    teams = ", ".join(f"{{name: team{n}}}" for n in range(100))
    configure(world, f"name: teams, queues: [{teams}]")
    world.add(*(node(f"n{n:04}") for n in range(5000)))
    world.add(*(member(f"job{n}-0", f"root.teams.team{n % 100}", cpu="9") for n in range(150)))
    visit(page, served)
    expect(page.locator("#nodes > div")).to_have_count(5000)
    expect(page.locator("#queues th")).to_have_text(["root", "teams"])
    expect(page.locator("#waiting-note")).to_contain_text("The oldest 100 of 150")
    page.locator("#search").fill("job149")
    expect(page.locator(".name")).to_have_text(["default/job149"])
    page.locator("#search").fill("n4999")
    expect(page.locator("#nodes > div")).to_have_text(["n4999empty"])
