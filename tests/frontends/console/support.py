"""The console, in this process or in its own."""

import itertools
import json
import re
from contextlib import contextmanager

import httpx2
from starlette.testclient import TestClient

from tidegate.frontends.console.app import build_app
from tidegate.frontends.console.served_project import ServedProject
from tidegate.operations.definitions.tokens import CreateToken
from tidegate.project.settings.settings_file import find_project

URL, CODE = "http://127.0.0.1:3100", "the-printed-code"
_numbers = itertools.count(1)


def token(shop, can="read", name=None, **options):
    given = CreateToken.operation.bind({"name": name or f"{can}-{next(_numbers)}", "can": can, **options})
    return shop.execute(given).value["token"]


def console(shop, code=CODE):
    return build_app(ServedProject(find_project(shop.root), code))


def client(shop, can=None, app=None, **options):
    """With a new bearer token if `can` is given, and else as a browser that has not signed in."""
    headers = {"Authorization": f"Bearer {token(shop, can, **options)}"} if can else {}
    return TestClient(app or console(shop), URL, headers=headers, follow_redirects=False)


def csrf_of(browser):
    return re.search(r'name="csrf" value="(\w+)"', browser.get("/account").text)[1]


@contextmanager
def serving(shop, *arguments):
    """Yield what `tidegate serve --json` announces: its `url`, and the `sign_in` link."""
    with shop.start("serve", "--json", *(arguments or ("--port", "0")), stderr=None) as server:
        try:
            yield json.loads("".join(itertools.takewhile(lambda line: line != "}\n", server.stdout)) + "}")
        finally:
            server.terminate()


def oidc_settings(issuer, groups):
    """The keys of `console` for this provider. `groups` is a mapping in YAML's flow style."""
    return f"  oidc: {{issuer: '{issuer}', client_id: tidegate, client_secret: shh}}\n  groups: {groups}\n"


def way_back(browser, user, then="/"):
    """Sign in at the provider, and return the address that it sends the browser back to."""
    asked = browser.get("/sign-in/oidc", params={"next": then}).headers["Location"]
    return httpx2.post(asked, data={"sub": user}, trust_env=False).headers["Location"]
