"""Finding things on a page as a user does, by role and label."""

import re


def title(page):
    return page.get_by_role("heading", level=1)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def submit(page, label="Train"):
    """The id that the form leads to."""
    button(page, label).click()
    page.wait_for_url(re.compile(r"/[0-9a-f]+$"))
    return page.url.rpartition("/")[2]
