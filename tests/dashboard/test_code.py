"""Sending code from the forms, and reading it on a job's page."""

import re

import pytest
from playwright.sync_api import expect

from tests.bundles.samples import JOB, SHOP, write, zipped
from tests.dashboard.controls import button, field, link, sign_in, submit, title, unfold

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def coder(visitor, service):
    return sign_in(visitor, service.admin_token)


def pick(page, label, paths):
    with page.expect_file_chooser() as chooser:
        button(page, label).click()
    chooser.value.set_files(paths)


def sent(page):
    return field(page, "Files sent").locator(".mono")


def test_a_mistake_shows_its_traceback_and_the_edited_file_trains(coder, service, tmp_path):
    files = [tmp_path / "shop.py", tmp_path / "price.txt"]
    write(tmp_path, {"shop.py": f"import nowhere\n{SHOP}", "price.txt": "3"})
    link(coder, "New job").first.click()
    pick(coder, "Choose files", files)
    expect(field(coder, "env")).to_have_value("shop:Shop")
    expect(coder.locator(".field pre")).to_contain_text("import nowhere")

    write(tmp_path, {"shop.py": SHOP})
    pick(coder, "Choose files", files)
    expect(coder.get_by_role("status")).to_contain_text("Stops after")
    unfold(coder, "Arguments")
    field(coder, "pair").fill("BTC")
    field(coder, "max_steps").fill("32")
    coder.reload()
    expect(sent(coder)).to_have_text(["price.txt", "shop.py"])
    job = service.wait(submit(coder))
    assert job["spec"]["env_kwargs"] == {"pair": "BTC"}
    assert job["result"]["evaluation"]["greedy"]["metrics"]["pay"]["mean"] == 3

    for again in ("Run again", "Train on"):
        coder.goto(f"/#/jobs/{job['id']}")
        link(coder, again).click()
        expect(sent(coder)).to_have_count(2)
        field(coder, "device").select_option("cuda")
        child = service.job(submit(coder))
        service.http.delete(f"/v1/jobs/{child['id']}").raise_for_status()
        assert (child["spec"]["code"], child["spec"]["env"]) == (job["spec"]["code"], "shop:Shop")


def test_a_sweep_takes_a_folder_less_its_clutter_and_sends_it_again_if_it_has_gone(coder, service, tmp_path):
    source = SHOP + "gymnasium.register(id='Shop-v1', entry_point=Shop)\nclass Stall(Shop): pass\n"
    clutter = [".env", ".git/config", "envs/__pycache__/shop.pyc", "tools/pyvenv.cfg", "tools/lib/a.py"]
    write(
        tmp_path, {"envs/shop.py": source, "envs/price.txt": "4", "README": ""} | dict.fromkeys(clutter, "x")
    )
    coder.goto("/#/sweeps/new")
    pick(coder, "Choose a folder", tmp_path)
    expect(sent(coder)).to_have_text(["README", "envs/price.txt", "envs/shop.py"])
    expect(coder.locator(".suggestions button")).to_have_text(["envs.shop:Shop-v1", "envs.shop:Stall"])
    expect(field(coder, "env")).to_have_value("")
    button(coder, "envs.shop:Shop-v1").click()
    field(coder, "Setting").select_option("env_kwargs.pair")
    field(coder, "Values").fill("a")
    field(coder, "device").select_option("cuda")
    expect(coder.get_by_role("status")).to_contain_text("5 jobs")

    # The service forgets a damaged bundle as it does an unused one, and without the hour's wait.
    sha256 = coder.locator(".sent code").get_attribute("title").split()[-1]
    [stored] = service.data_dir.rglob(f"code-{sha256}*/*code.zip")
    stored.write_bytes(b"")
    service.http.get(f"/v1/code/{sha256}/code.zip")
    assert service.http.get(f"/v1/code/{sha256}").status_code == 404
    write(tmp_path, {"envs/price.txt": "edited since it was picked"})
    sweep = service.get(f"/v1/sweeps/{submit(coder, 'Start the sweep')}")
    service.http.delete(f"/v1/sweeps/{sweep['id']}").raise_for_status()
    assert (sweep["request"]["base"]["code"], sweep["env"]) == (sha256, "envs.shop:Shop-v1")


def test_a_zip_is_listed_and_a_broken_one_holds_the_form_up_until_it_is_removed(coder, tmp_path):
    write(tmp_path, {"good.zip": zipped({"my/shop.py": SHOP, "my/price.txt": "2"}), "bad.zip": "text"})
    coder.goto("/#/jobs/new")
    pick(coder, "Choose files", tmp_path / "good.zip")
    expect(sent(coder)).to_have_text(["my/price.txt", "my/shop.py"])
    expect(field(coder, "env")).to_have_value("shop:Shop")
    pick(coder, "Choose files", tmp_path / "bad.zip")
    button(coder, "Train").click()
    expect(coder.locator(".code .fault")).to_contain_text("whole zip file")
    expect(title(coder)).to_have_text("New job")
    button(coder, "Remove").click()
    expect(field(coder, "env")).to_have_value("CartPole-v1")
    expect(coder.get_by_role("status")).to_contain_text("Stops after")


def test_a_token_without_the_right_reads_a_jobs_code_but_cannot_run_any(page, service, admin):
    files = {
        "shop.py": SHOP,
        "price.txt": "2",
        MARKUP: MARKUP,
        "a.bin": b"\0\1",
        "long.txt": ("x" * 1023 + "\n") * 1025,
    }
    bundle = zipped(files)
    sha256 = admin.post("/v1/code", content=bundle).raise_for_status().json()["sha256"]
    job = admin.post("/v1/jobs", json=JOB | {"code": sha256}).raise_for_status().json()
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"/#/jobs/{job['id']}")
    expect(page.locator(".toolbar code")).to_have_text(sha256[:12])
    for name, text in {"shop.py": "class Shop(", MARKUP: MARKUP, "a.bin": "is not text"}.items():
        button(page, name).click()
        expect(page.locator(".viewer")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_download() as download:
        button(page, "code.zip").click()
    assert download.value.path().read_bytes() == bundle
    expect(button(page, "Run again")).to_have_attribute("title", re.compile("lacks the right “code”"))
    button(page, "long.txt").click()
    expect(page.locator(".viewer .caption")).to_contain_text("The rest is in code.zip")

    page.goto("/#/jobs/new")
    expect(page.get_by_role("group", name="Your own code")).to_contain_text("cannot send code")
    expect(button(page, "Choose files")).to_have_count(0)
    expect(field(page, "code")).to_have_count(0)
