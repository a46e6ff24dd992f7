"""Finding things on a page as a user does, by role and label."""

import re

from playwright.sync_api import expect


def title(page):
    return page.get_by_role("heading", level=1)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def fact(page, name):
    """The value beside a name, in a list of them."""
    return page.locator(f"dt:text-is('{name}') + dd")


def unfold(page, *names):
    for name in names:
        page.get_by_role("heading", name=name).click()


def submit(page, label="Train"):
    """The id that the form leads to."""
    button(page, label).click()
    page.wait_for_url(re.compile(r"/[0-9a-f]+$"))
    return page.url.rpartition("/")[2]


def sign_in(page, token):
    page.goto("about:blank")
    page.goto(f"/#token={token}")
    expect(title(page)).to_have_text("Jobs")
    return page
