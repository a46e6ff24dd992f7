import os
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.controls import sign_in

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


# For the module only: Playwright keeps an event loop running in this thread until it stops.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the dashboard's tests need chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium,
            args=OFFLINE,
            # As in a user's browser, Back may bring a page back whole.
            ignore_default_args=["--disable-back-forward-cache"],
        )


@pytest.fixture
def visitor(browser, service):
    """A page that is not signed in. It may raise no error, break no policy and ask no other site."""
    page = browser.new_context(base_url=service.url).new_page()
    trouble = []
    ours = ("http://127.0.0.1:", "blob:")
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and trouble.append(message))
    page.on("request", lambda request: request.url.startswith(ours) or trouble.append(request))
    yield page
    page.context.close()
    assert not trouble


@pytest.fixture
def page(visitor, service):
    return sign_in(visitor, service.token)


@pytest.fixture
def admin(service):
    """An HTTP client with every right."""
    headers = {"Authorization": f"Bearer {service.admin_token}"}
    with httpx.Client(base_url=service.url, headers=headers, timeout=90, trust_env=False) as client:
        yield client
