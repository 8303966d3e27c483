"""A real `threadyard inspect` process, and a real Chromium."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright._impl import timeout_settings
from playwright.sync_api import expect, sync_playwright

from tests.patience import PATIENCE
from tests.serving import THREADYARD, environment

# Otherwise Chromium calls its maker's servers as it starts.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# For each window, Chromium would load the address bar's pop-ups as web pages, which costs more than most tests do.
# This list replaces Playwright's own, so it repeats those that keep Chromium quiet and its pages predictable.
_FEATURES_OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,"
    "AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,"
    "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,PaintHolding,ThirdPartyStoragePartitioning"
)
_BROWSERS = ("chromium", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")


class Inspector:
    def __init__(self, folder, *arguments, **variables):
        self.process = subprocess.Popen(
            [THREADYARD, "inspect", *arguments],
            cwd=folder,
            env=environment(**{"BROWSER": "true"} | variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        found = re.search(r"((http://\S+)/#key=(\S+))", self.process.stdout.readline())
        assert found, self.process.communicate()
        self.link, self.origin, self.key = found.groups()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert (self.process.communicate(timeout=PATIENCE), self.process.returncode) == (("", ""), 0)


@contextmanager
def chromium():
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _BROWSERS)), None)
    assert program, "These tests need Chromium or Chrome. Install one, or give its path in CHROMIUM."
    expect.set_options(timeout=PATIENCE * 1000)
    # The public setting is one for each context, and tests make their own.
    timeout_settings.DEFAULT_PLAYWRIGHT_TIMEOUT = PATIENCE * 1000
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*_QUIET, f"--disable-features={_FEATURES_OFF}"])
