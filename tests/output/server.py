"""A stand-in for W&B's server on loopback. It answers the real client, and records what it is sent.

A run's history has one row for each `_step`, so a client that starts again from 0, instead of resuming, overwrites it.
"""

import gzip
import json
import os
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from numeracy.configs.schema import WandbConfig
from numeracy.workflows.output.tracking import Tracker
from tests.conftest import run_process

KEY = "0123456789abcdef" * 2 + "deadbeef"


@dataclass
class Run:
    fields: dict = field(default_factory=dict)  # the latest value of each variable of UpsertBucket
    rows: dict = field(default_factory=dict)
    summary: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    events: list = field(default_factory=list)  # "preempting", and each exit code

    @property
    def config(self):
        return {key: entry["value"] for key, entry in json.loads(self.fields["config"]).items()}

    @property
    def history(self):
        return [self.rows[step] for step in sorted(self.rows)]

    def series(self, key):
        return [row[key] for row in self.history if key in row]

    def table(self, name):
        return json.loads(self.files[self.summary[f"tables/{name}"]["path"]])


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.runs, self.views, self.artifacts = [], {}, [], []
        self.refuse = lambda operation, variables: None  # or a status, to answer with
        self.sweep, self.commands, self.other_hosts = {}, [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def environment(self, home):
        """Sends here all that the client might send anywhere, and hides the user's own login and settings."""
        proxies = {
            name: self.url for scheme in ("http", "https") for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")
        }
        return proxies | {
            "no_proxy": "127.0.0.1",
            "NO_PROXY": "127.0.0.1",
            "WANDB_BASE_URL": self.url,
            "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": self.url,
            "WANDB_X_DISABLE_STATS": "true",
            "WANDB_X_DISABLE_MACHINE_INFO": "true",
            "WANDB_ERROR_REPORTING": "false",
            "NETRC": str(home / "netrc"),
            **{f"WANDB_{name}_DIR": str(home / name.lower()) for name in ("CONFIG", "CACHE", "DATA")},
        }

    def handle_error(self, *_):
        """Clients hang up on connections that they kept open."""

    def graphql(self, operation, variables):
        if operation == "UpsertBucket":
            name = variables.get("name") or variables["id"]
            run = self.runs.setdefault(name, Run())
            run.fields |= {key: value for key, value in variables.items() if value is not None}
            project = {"id": "p", "name": run.fields["project"], "entity": {"id": "e", "name": "me"}}
            bucket = {"id": name, "name": name, "displayName": run.fields.get("displayName"), "project": project}
            return {"upsertBucket": {"bucket": bucket | {"historyLineCount": len(run.rows)}, "inserted": True}}
        if operation == "RunResumeStatus":
            return {"model": {"id": "p", "name": variables["project"], "bucket": self._resumed(variables["name"])}}
        if operation == "CreateRunFiles":
            files = [
                {"name": name, "uploadUrl": f"{self.url}/upload/{variables['run']}/{name}"}
                for name in variables["files"]
            ]
            return {"createRunFiles": {"runID": variables["run"], "uploadHeaders": [], "files": files}}
        if operation in ("SweepWithRuns", "GetSweep"):
            sweep = {"__typename": "Sweep", "id": "s", "name": "sweep1", "displayName": None, "method": "grid"}
            sweep |= {"state": "RUNNING", "description": None, "bestLoss": None, "config": json.dumps(self.sweep)}
            sweep |= {"createdAt": "2026-01-01T00:00:00", "updatedAt": None, "runCount": 0, "runCountExpected": None}
            return {"project": {"sweep": sweep | {"runs": {"edges": []}}}}
        if operation == "Runs":
            found = [name for name in self.runs if name == json.loads(variables["filters"])["name"]]
            edges = [{"node": {"id": name, "name": name, "state": "finished", "tags": []}} for name in found]
            return {"project": {"runCount": len(found), "runs": {"edges": edges, "pageInfo": {"hasNextPage": False}}}}
        if operation == "CreateAgent":
            return {"createAgent": {"agent": {"id": "agent"}}}
        if operation == "Heartbeat":
            commands = [] if json.loads(variables["runState"]) else [self.commands.pop(0)]
            return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}
        if "Artifact" in operation:
            return self._artifact(operation, variables)
        if "spec" in variables:
            self.views.append(variables)
            return {"upsertView": {"view": {"id": "v", "name": variables["name"]}, "inserted": True}}
        viewer = {"id": "u", "entity": "me", "username": "me", "flags": "{}", "teams": {"edges": []}}
        return {"viewer": viewer, "serverInfo": {"features": []}}

    def _artifact(self, operation, variables):
        """Each artifact is said to be here already, so its files are not uploaded."""
        if operation == "CreateArtifact":
            self.artifacts.append(variables["input"])
        project = {"id": "p", "internalId": "p", "name": "p", "entity": {"name": "me"}}
        artifact = dict.fromkeys(("description", "metadata", "historyStep", "commitHash", "updatedAt"))
        artifact |= dict.fromkeys(("versionIndex", "ttlDurationSeconds", "size", "fileCount"), 0)
        artifact |= {"id": "a", "state": "COMMITTED", "digest": "d", "createdAt": "2026-01-01T00:00:00", "tags": []}
        artifact |= {"artifactSequence": {"name": "a", "project": project}, "artifactType": {"name": "model"}}
        artifact |= {"ttlIsInherited": False, "aliases": []}
        return {"project": None, "artifact": artifact, "createArtifact": {"artifact": artifact}}

    def _resumed(self, name):
        if not (run := self.runs.get(name)):
            return None
        config = json.loads(run.fields["config"])
        return {
            "id": name,
            "name": name,
            "config": run.fields["config"],
            "wandbConfig": json.dumps(config["_wandb"]["value"]),
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.rows),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "tags": run.fields.get("tags", []),
        }

    def stream(self, name, sent):
        run, files = self.runs[name], sent.get("files", {})
        if history := files.get("wandb-history.jsonl"):
            run.rows |= {row["_step"]: row for row in map(json.loads, history["content"])}
        if summary := files.get("wandb-summary.json"):
            run.summary = json.loads(summary["content"][-1])
        run.events += ["preempting"] * bool(sent.get("preempting")) + [sent.get("exitcode")] * bool(
            sent.get("complete")
        )
        return {"exitcode": None, "limits": {}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        server, parts = self.server, self.path.split("/")
        operation, variables = parts[-1] if self.command == "POST" else self.command, {}
        if operation == "graphql":
            request = json.loads(body)
            operation, variables = (
                re.search(r"(?:query|mutation)\s*(\w*)", request["query"])[1],
                request.get("variables"),
            )
        server.requests.append(operation)
        if self.command == "CONNECT":
            server.other_hosts.append(self.path)
        if status := server.refuse(operation, variables or {}):
            self.answer(status, {"errors": [{"message": self.responses[status][0].lower()}]})
        elif self.path == "/graphql":
            self.answer(200, {"data": server.graphql(operation, variables or {})})
        elif operation == "file_stream":
            self.answer(200, server.stream(parts[-2], json.loads(body)))
        elif self.path.startswith("/upload/"):
            server.runs[parts[2]].files["/".join(parts[3:])] = body
            self.answer(200, {})
        else:  # as a proxy, it passes nothing on
            self.answer(404, {})

    do_PUT = do_GET = do_CONNECT = do_POST

    def answer(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def track(folder, half_way=lambda: None, **settings):
    """Log a finished run's folder, with a curve of two points."""
    with Tracker(WandbConfig(**settings), folder) as tracker:
        tracker.log_metrics({"train/loss": 2.0}, 1)
        half_way()
        tracker.log_metrics({"train/loss": 1.0}, 2)
        tracker.log_results(folder.metrics())


def wandb_command(*arguments):
    """Use it with the `server` fixture, whose variables it inherits."""
    assert os.environ["WANDB_BASE_URL"].startswith("http://127.0.0.1:")
    return run_process(*arguments, prefix=("-m", "wandb")).ok()
