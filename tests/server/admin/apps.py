"""Real servers with real JWTs, as their users and administrators reach them."""

import io
import json
import time
import uuid
import zipfile
from contextlib import contextmanager

import httpx
import jwt
import yaml

from kind.postgres import query
from tests.manual import app_of
from tests.server.langgraph import credentials
from tests.serving import Server, write_app
from threadyard.client import thread_path

GUIDE = app_of("administration.md")
AGENT = "model: gpt-5.4-mini\nmemory: {{scope: {}}}\n"
FILES = {
    "workspace/private/key": "the app's own",
    "src/app/coder/agent.yaml": AGENT.format("[route, user]"),
    "src/app/commons/agent.yaml": AGENT.format("[route]"),
}
CONFIG = {
    "name": "yard",
    "permissions": {"allow": {"bash": ["sh"]}, "deny": {"readFile": ["private"]}},
    "memory": {"writes": "auto", "episodes": {"enabled": True}},
}


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:8]}"


class Caller(httpx.Client):
    def run(self, thread, text, route="/coder#agent", **more):
        body = {"route": route, "input": {"messages": [{"role": "user", "content": text}]}, **more}
        return self.post(f"{thread_path(thread)}/runs/wait", json=body)

    def say(self, thread, text="hello", route="/coder#agent", **more):
        return self.run(thread, text, route, **more).raise_for_status().json()

    def answer(self, thread, payload):
        [prompt] = self.read(f"{thread_path(thread)}/pending_interrupts")["interrupts"]
        entry = {"interruptId": prompt["interruptId"], "status": "resolved", "payload": payload}
        body = {"route": "/coder#agent", "resume": [entry]}
        return self.post(f"{thread_path(thread)}/resume", json=body).raise_for_status().text

    def read(self, path, **query):
        return self.get(path, params=query).raise_for_status().json()

    def listed(self, **query):
        return [each["thread_id"] for each in self.read("/admin/threads", **query)["threads"]]

    def cron(self, thread=None):
        body = {"assistant_id": "coder", "schedule": "0 0 1 1 *", "input": {"messages": []}}
        path = f"/langgraph{thread_path(thread) if thread else ''}/runs/crons"
        return self.post(path, json=body).raise_for_status().json()["cron_id"]

    def export(self, subject, **query):
        """Each file by its name: a tar's bytes, a JSON file's value, or the values of its lines."""
        answer = self.get(f"/admin/subjects/{subject}/export", params=query).raise_for_status()
        with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
            return {name: _parsed(name, archive.read(name)) for name in archive.namelist()}


def _parsed(name, content):
    if name.endswith(".tar"):
        return content
    return json.loads(content) if name.endswith(".json") else [*map(json.loads, content.splitlines())]


class App:
    """Users reach its first replica and administrators its last. On Postgres those may differ."""

    def __init__(self, servers, state, issuer, database_url):
        self.servers, self.state, self.issuer, self.database_url = servers, state, issuer, database_url
        self.callers = []

    def token(self, subject, org=None, *roles):
        claims = {"iss": self.issuer.settings["issuer"], "aud": "yard", "exp": time.time() + 3600, "sub": subject}
        return jwt.encode(claims | {"roles": roles} | ({"org": org} if org else {}), credentials._KEY, "ES256")

    def caller(self, subject, org=None, *roles, **headers):
        headers["authorization"] = f"Bearer {self.token(subject, org, *roles)}"
        url = self.servers[-1 if roles else 0].url
        self.callers.append(Caller(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False))
        return self.callers[-1]

    def owner_of(self, org):
        return self.caller("olga", org, "owner")

    def query(self, sql, *parameters):
        if self.database_url is None:
            return self.servers[0].query(sql.replace("yard.", ""), *parameters)
        return query(self.database_url, sql.replace("?", "%s"), *parameters)

    def sandbox(self, thread):
        [(name,)] = self.query("SELECT sandbox_name FROM yard.threads WHERE id = ?", thread)
        return self.state / "workspaces" / name

    def acts(self, tenant):
        """The administrators' entries in a tenant's trail."""
        sql = "SELECT action, subject, thread_id FROM yard.audit WHERE tenant = ? ORDER BY position"
        return [each for each in self.query(sql, tenant) if each[0].startswith("admin.")]


@contextmanager
def serving(folder, model, issuer, database_url, replicas, files, **jwt_settings):
    auth = yaml.safe_load(GUIDE["threadyard.yaml"])["auth"]["jwt"] | issuer.settings | jwt_settings
    config = CONFIG | {"auth": {"jwt": {name: value for name, value in auth.items() if value}}}
    files = FILES | files | {"threadyard.yaml": json.dumps(config)}
    state = folder / "replica-0" / ".threadyard"
    shared = {"DATABASE_URL": database_url, "THREADYARD_STATE_DIR": str(state)}
    shared["THREADYARD_DATABASE_SCHEMA"] = database_url and "yard"
    servers = [Server(write_app(folder / f"replica-{n}", files), model.url, **shared).launch() for n in range(replicas)]
    app = App(servers, state, issuer, database_url)
    try:
        for server in servers:
            server.listening()
        app.root = app.caller("root", None, "admin")
        yield app
    finally:
        for caller in app.callers:
            caller.close()
        for server in servers:
            server.kill()
    assert not [server.log for server in servers if "Traceback" in server.log]
