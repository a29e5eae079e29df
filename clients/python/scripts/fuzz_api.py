"""Run Schemathesis on a daemon of its own: python fuzz_api.py PATH_TO_PEERD [SCHEMATHESIS FLAGS]

Schemathesis also imports this file, for its hooks.
"""

import json
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import schemathesis
from scratch import scratch_daemon

from factmesh import Client

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
#: Its ticket names addresses, which the daemon would dial.
DIALS = "/api/invites/redeem"
RULES = {"plain": {}, "governed": {"governed": True}, "locked": {"consistency": "locked"}}
REFERENCES = {"agent_id", "at", "cursor", "derived_from", "founder_key", "if_version", "lease", "timeout"}
KNOWN = {"namespace": list(RULES), "subject": ["s"], "predicate": ["p"], "agent": ["rival"]}


def steer(fields, choice):
    """Send a call where there is data: with random names and references, nearly all are refused."""
    for name, value in list(fields.items()):
        if name in KNOWN and isinstance(value, str):
            fields[name] = KNOWN[name][choice % len(KNOWN[name])]
        elif name in REFERENCES:
            del fields[name]
        elif name == "id" and isinstance(value, str):
            ids = os.environ["FUZZ_IDS"].split()
            fields[name] = ids[choice % len(ids)]
        elif name == "facts" and isinstance(value, list):
            for op in value:
                if isinstance(op, dict):
                    steer(op, choice)


@schemathesis.hook
def before_call(_context, case, _kwargs):
    for fields in case.query, case.body:
        if not isinstance(fields, dict):
            continue
        if (choice := zlib.crc32(repr(fields).encode())) % 3:
            steer(fields, choice // 3)
        # A lone peer answers a wait for replicas with 504, as it should.
        if isinstance(fields.get("replicas"), int | float) and fields["replicas"] > 0:
            fields["replicas"] = 0
        if case.path in ("/api/facts", "/api/facts/check") and fields is case.body and choice % 3:
            fields.setdefault("object", "3")
        if case.path == "/api/leases":
            fields["wait"] = "1s"
        if fields.get("agent") == "admin":  # The run must not expel its own agent.
            fields["agent"] = "rival"
    if case.method == "DELETE" and re.fullmatch(
        r"[0-9a-f]{12}-0", str((case.path_parameters or {}).get("id"))
    ):
        case.path_parameters["id"] = "unknown"  # Nor revoke a local token, as its own is.


def main():
    with scratch_daemon(sys.argv[1]) as directory, Client(directory) as admin:
        for namespace, rules in RULES.items():
            if rules:
                admin.post("/api/namespaces", namespace=namespace, **rules)
            admin.write(namespace, "s", "p", "1", source="plan", metadata={"page": 1})
        admin.register("rival", write=["*"]).write("plain", "s", "p", "2", confidence=0.5)
        api = json.loads((directory / "api.json").read_text())
        command = ["schemathesis", "run", api["url"] + "/openapi.json", "--checks", CHECKS]
        command += ["--header", f"Authorization: Bearer {api['token']}"]
        # A watch is left out because its reply never ends.
        command += ["--exclude-path", DIALS, "--exclude-path", "/api/watch", *sys.argv[2:]]
        hooks = {"SCHEMATHESIS_HOOKS": "fuzz_api", "PYTHONPATH": str(Path(__file__).absolute().parent)}
        hooks["FUZZ_IDS"] = " ".join(event.id for event in admin.events() if event.subject)
        outcome = subprocess.run(command, env=os.environ | hooks, cwd=directory).returncode
        Client(url=api["url"], token=api["token"]).get("/api/tokens")  # It was an admin to the end.
        return outcome


if __name__ == "__main__":
    sys.exit(main())
