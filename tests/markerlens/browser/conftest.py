"""One served installation with real workers, and Chromium. Every test fails on a console error."""

import re
from types import SimpleNamespace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.cohorts import write_cohort
from tests.support.installation import Installation
from tests.support.loopback_atlas import LoopbackAtlas
from tests.support.servers import find_program
from tests.support.uploading import field_files, table

PATIENCE_MS = 120_000
ROLES = {"ada": "admin", "cleo": "curator", "vic": "viewer"}


class Person:
    """Someone at a browser of their own."""

    def __init__(self, browser, site):
        self.site, self.problems, self.requests = site, [], []
        self.context = browser.new_context(
            base_url=site.address, viewport={"width": 1280, "height": 800}, reduced_motion="reduce"
        )
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.context.on("weberror", lambda error: self.problems.append(str(error.error)))
        self.context.on("console", lambda said: said.type == "error" and self.problems.append(said.text))
        self.page = self.context.new_page()
        self.page.on("dialog", lambda dialog: dialog.accept())

    def log_in(self, name, password):
        self.page.goto("/")
        self.page.get_by_label("Username").fill(name)
        self.page.get_by_label("Password").fill(password)
        self.click("Log in")
        expect(self.page.get_by_role("heading", name="Overview")).to_be_visible()
        return self

    def click(self, name):
        controls = (self.page.get_by_role(role, name=name, exact=True) for role in ("link", "button"))
        next(controls).or_(next(controls)).first.click()

    def sees(self, words):
        expect(self.page.locator("main")).to_contain_text(words)

    def settle(self):
        """Waits until the page and its viewers have loaded."""
        self.page.wait_for_load_state()
        expect(self.page.locator("[aria-busy=true], .plot .empty")).to_have_count(0)

    def press(self, *keys):
        self.settle()
        for key in keys:
            self.page.keyboard.press(key)

    def leave_by(self, *keys):
        with self.page.expect_event("load"):
            self.press(*keys)
        self.settle()

    def audit(self):
        """No serious finding of axe-core, and nothing wider than a narrow window."""
        self.settle()
        found = Axe().run(self.page).response["violations"]
        serious = [
            (rule["id"], [node["html"] for node in rule["nodes"][:3]])
            for rule in found
            if rule["impact"] in ("serious", "critical")
        ]
        assert not serious, self.page.url
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url

    def ignore_failed_requests(self):
        """For a test that makes requests fail, each of which Chromium and htmx log."""
        self.problems[:] = [text for text in self.problems if not re.search("Failed to (load|fetch)", text)]

    def finish(self):
        self.context.close()
        own = (self.site.address, f"blob:{self.site.address}", "data:")
        assert [address for address in self.requests if not address.startswith(own)] == []
        assert self.problems == []


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop, inside which later tests could not use the database."""
    program = find_program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """Holds a simulated study of two proteins and a field."""
    folder, mirror = tmp_path_factory.mktemp("site"), LoopbackAtlas()
    installation = Installation(
        folder / "home", MARKERLENS_ATLAS_URL=mirror.url, MARKERLENS_ATLAS_RATE="1000"
    )
    try:
        for name, content in field_files("a1").items():
            (folder / name).write_bytes(content)
        (folder / "fields.csv").write_bytes(
            table(
                ("field", "gene", "antibody", "cell_line", "pixel_size"), ("a1", "UP1", "Ab1", "U2OS", 0.32)
            )
        )
        sheet = write_cohort(folder, {"UP1": (0.2, 2.8), "FLAT1": (2, 2)})
        installation.run("ingest", sheet, folder / "fields.csv")
        printed = {
            name: installation.run("user", "add", name, "--role", role).stdout for name, role in ROLES.items()
        }
        passwords = {name: re.search(r"\w{6}-\w{6}-\w{6}", text)[0] for name, text in printed.items()}
        yield SimpleNamespace(
            address=installation.serve(),
            passwords=passwords,
            mirror=mirror,
            shell=lambda code: installation.run("shell", "--verbosity", 0, "--command", code).stdout,
        )
    finally:
        installation.stop()
        mirror.stop()


@pytest.fixture
def visit(browser, site):
    """Logs one of ROLES in, or opens a browser for nobody."""
    people = []

    def arrive(name=None):
        people.append(Person(browser, site))
        return people[-1].log_in(name, site.passwords[name]) if name else people[-1]

    yield arrive
    for person in people:
        person.finish()


@pytest.fixture(scope="module")
def first_run(browser, site):
    """The address of the run that a curator gets by following the overview's first steps."""
    cleo = Person(browser, site).log_in("cleo", site.passwords["cleo"])
    cleo.audit()
    cleo.sees("Everything is up to date")
    cleo.click("New screen")
    cleo.audit()
    cleo.click("Create and run")
    cleo.sees("Evidence against effect")
    address = cleo.page.url
    cleo.finish()
    return address
