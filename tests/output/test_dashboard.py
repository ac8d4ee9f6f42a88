"""The W&B workspace. Saving it meets only a server on this machine."""

import gzip
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.conftest import metrics_of, run_process

KEY = "k" * 40


@pytest.fixture
def spec(cli, here):
    cli("dashboard", "project=numbers", "entity=team", "out=view.json").ok()
    written = json.loads((here / "view.json").read_text())
    assert (written["entity"], written["project"]) == ("team", "numbers")
    return written["spec"]["section"]


def metrics_by_section(spec):
    return {
        section["name"]: {metric for panel in section["panels"] for metric in panel["config"].get("metrics", [])}
        for section in spec["panelBankConfig"]["sections"]
    }


def test_the_definition(spec):
    sections = metrics_by_section(spec)
    assert sections["Notation by model"] == {"test/t1/f1_micro", "test/t2/f1_micro", "test/drop"}
    assert sections["Innumeracy trace"] == {"trace/t1", "trace/t2", "trace/drop"}
    assert {"test/f1_micro", "test/f1_macro"} < sections["Quantitative 101"]
    assert {"test/knn/top1_err0", "test/lm/top1_err50"} < sections["kNN against LM by tolerance"]
    (runs,) = spec["runSets"]
    facets = [f"facets.value.{name}" for name in ("task", "data", "model", "pretraining", "notation", "variant")]
    assert [key["name"] for key in runs["grouping"]] == [*facets, "jobType"]
    (only,) = runs["filters"]["filters"]
    assert (only["key"], only["op"], only["value"]) == ({"section": "run", "name": "jobType"}, "!=", "fold")


@pytest.mark.slow
def test_real_runs_log_what_it_plots(spec, cli, cnd_args, mnp_run, monkeypatch):
    import wandb

    started, logged = {}, set(metrics_of(mnp_run))

    class Run:
        def log(self, values):
            logged.update(values)

        def __getattr__(self, _name):
            return lambda *_, **__: None

    monkeypatch.setattr(wandb, "init", lambda **options: started.update(options) or Run())
    cli("train", *cnd_args, "wandb.mode=offline").ok()
    assert {"trainer/global_step"}.union(*metrics_by_section(spec).values()) <= logged
    assert {key["name"].split(".")[-1] for key in spec["runSets"][0]["grouping"][:-1]} <= {*started["config"]["facets"]}


def test_mistakes(cli, here):
    cli("dashboard").refused("project=")
    cli("dashboard", "projet=a").refused("Did you mean 'project'")
    cli("dashboard", "project=a", "out=view.html").refused(".json")


@pytest.fixture
def server():
    """Answers W&B's GraphQL, and keeps the variables of each request."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
            received.append(request.get("variables") or {})
            data = {"viewer": {"id": "1", "entity": "me", "username": "me", "teams": {"edges": []}}}
            if "upsertView" in request["query"]:
                data = {"upsertView": {"view": {"id": "2", "name": received[-1]["name"]}, "inserted": True}}
            answer = json.dumps({"data": data}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening.server_port, received
        listening.shutdown()


def save(here, port, **env):
    own = {
        "HOME": str(here),
        "NETRC": str(here / "netrc"),
        "WANDB_CONFIG_DIR": str(here),
        "WANDB_DIR": str(here),
    }
    own |= {"WANDB_BASE_URL": f"http://127.0.0.1:{port}", "WANDB_MODE": "online", "WANDB_API_KEY": KEY}
    result = run_process("dashboard", "project=numbers", cwd=here, **own | {"WANDB_ENTITY": ""} | env)
    assert KEY not in result.out + result.err
    return result


@pytest.mark.slow
def test_saving(here, server):
    port, received = server
    assert "/me/numbers?nw=" in save(here, port).ok().out
    (view,) = [variables for variables in received if "spec" in variables]
    assert (view["entityName"], view["projectName"]) == ("me", "numbers")
    assert "Innumeracy trace" in metrics_by_section(json.loads(view["spec"])["section"])


@pytest.mark.slow
def test_without_a_login_or_offline_nothing_is_sent(here, server):
    port, received = server
    save(here, port, WANDB_API_KEY="").refused("wandb login", "out=")
    save(here, port, WANDB_MODE="offline").refused("WANDB_MODE=offline")
    assert not received


@pytest.mark.slow
def test_without_a_server(here):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        save(here, deaf.getsockname()[1]).refused("did not save", "out=")
