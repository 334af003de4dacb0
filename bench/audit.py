"""Audits each SDK's server with client credentials, alternating with mcp-authlab."""

import json
import sys
from pathlib import Path

import psutil
from processes import (
    AUTHPROOF_BINARY,
    SERVERS,
    compute_median_seconds,
    measure_commands,
    run_deployment,
)

AUTHLAB_BINARY = str(Path(sys.executable).with_name("mcp-authlab"))
ROUND_COUNT = 9
WARM_UP_ROUNDS = 2


def get_server_cpu_seconds() -> float:
    """Returns the CPU time that the running server and issuer have used."""
    times = [child.cpu_times() for child in psutil.Process().children()]
    return sum(cpu.user + cpu.system for cpu in times)


def print_comparison_row(name: str, delay: float) -> None:
    with run_deployment(SERVERS[name], delay) as env:
        url = env["AUTHPROOF_RESOURCE"]
        audit = [
            AUTHPROOF_BINARY,
            "run",
            url,
            "--format=json",
            f"--issuer={env['AUTHPROOF_ISSUER']}",
        ]
        audit += [f"--client-id={env['AUTHPROOF_CLIENT_ID']}"]
        audit += ["--client-secret-env=AUTHPROOF_CLIENT_SECRET"]
        authlab_commands = [
            [AUTHLAB_BINARY, "login", url, "--no-browser", "--thorough"],
            [AUTHLAB_BINARY, "scan", url],
        ]
        authproof_runs, authlab_runs, cpu_seconds = [], [], []
        for _ in range(WARM_UP_ROUNDS + ROUND_COUNT):
            initial_cpu_seconds = get_server_cpu_seconds()
            authproof_runs.append(measure_commands(audit, env=env))
            cpu_seconds.append(get_server_cpu_seconds() - initial_cpu_seconds)
            authlab_runs.append(measure_commands(*authlab_commands, env=env))
    del authproof_runs[:WARM_UP_ROUNDS], authlab_runs[:WARM_UP_ROUNDS], cpu_seconds[:WARM_UP_ROUNDS]
    results = json.loads(authproof_runs[-1].output)["results"]
    concluded_count = sum(result["outcome"] in ("pass", "warn", "fail") for result in results)
    authproof_seconds = compute_median_seconds(authproof_runs)
    authlab_seconds = compute_median_seconds(authlab_runs)
    print(
        f"| {name} | {delay * 1000:.0f} ms | {concluded_count} | {authproof_seconds:.3f} s"
        f" | {authlab_seconds:.3f} s | {authlab_seconds / authproof_seconds:.1f}"
        f" | {sum(cpu_seconds) / ROUND_COUNT:.3f} s |"
    )


print("| Server | Delay | Checks concluded | mcp-authproof | mcp-authlab | Ratio | Server CPU |")
print("|---|---|---|---|---|---|---|")
for server in SERVERS:
    print_comparison_row(server, 0)
# The reference server advertises its own port, so it cannot run behind a relay.
for server in (name for name in SERVERS if name != "Reference server"):
    print_comparison_row(server, 0.05)
