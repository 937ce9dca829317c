"""Temporal's own UI, in a real browser, on a history that is encrypted."""

import json
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from evals.faults.cluster import NAMESPACE
from evals.rig.model import query, report
from evals.rig.product import TOKENS

_LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-gpu"]


def test_the_ui_reads_a_run_once_an_admin_has_signed_in_at_the_codec(cluster):
    api = cluster.apis[0]
    run = api.run("target", query("SELECT id FROM parcels"), report(), question="Which parcel is lost?")
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("TEST_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    assert path, "This test needs Chromium: install it, or set TEST_CHROMIUM to its path."
    chosen = {"endpoint": f"{api.url}/codec", "includeCredentials": True, "overrideRemoteCodecConfiguration": True}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=_LOOPBACK_ONLY).new_page()
        page.set_default_timeout(120_000)
        page.add_init_script(
            f"Object.assign(localStorage, {json.dumps({k: json.dumps(v) for k, v in chosen.items()})})"
        )
        assert page.goto(f"{api.url}/codec/".replace("//", f"//admin:{TOKENS['root']}@")).ok
        page.goto(f"{cluster.temporal.url}/namespaces/{NAMESPACE}/workflows/{run.id}")
        expect(page.locator("body")).to_contain_text("Which parcel is lost?", timeout=120_000)
