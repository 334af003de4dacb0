"""Times launched runs, and each command on a small input and on one ten times as large."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from processes import (
    AUTHPROOF_BINARY,
    FIXTURES,
    SERVERS,
    Measurement,
    compute_median_seconds,
    find_free_port,
    measure_commands,
    run_server,
)

ROUND_COUNT = 3
PYTHON = f"{FIXTURES}/python/.venv/bin/python"
LAUNCHED_SERVERS = SERVERS | {
    "fastmcp, JWT": [PYTHON, f"{FIXTURES}/python/fastmcp_jwt.py", "correct"],
    "fastmcp, introspection": [PYTHON, f"{FIXTURES}/python/fastmcp_introspection.py", "correct"],
    "fastmcp, OAuthProxy": [PYTHON, f"{FIXTURES}/python/fastmcp_proxy.py", "correct"],
}
MANY_TOOLS_COMMAND = [f"{FIXTURES}/.tools/bin/node", f"{FIXTURES}/node/many-tools.js"]


def print_command_row(name: str, *arguments: str) -> list[Measurement]:
    runs = [measure_commands([AUTHPROOF_BINARY, *arguments]) for _ in range(ROUND_COUNT)]
    peak_megabytes = max(run.peak_megabytes for run in runs)
    print(f"| {name} | {compute_median_seconds(runs):.3f} s | {peak_megabytes:.0f} MB |")
    return runs


def print_launch_row(name: str, server: Sequence[str]) -> None:
    runs = [
        measure_commands([AUTHPROOF_BINARY, "run", "--format=json", "--", *server])
        for _ in range(ROUND_COUNT)
    ]
    run_duration_ms = sorted(json.loads(run.output)["duration_ms"] for run in runs)[
        ROUND_COUNT // 2
    ]
    print(f"| {name} | {run_duration_ms / 1000:.2f} s | {compute_median_seconds(runs):.2f} s |")


def print_batch_rows(directory: Path, count: int) -> None:
    port, targets, runs = find_free_port(), directory / "targets.txt", directory / f"runs-{count}"
    targets.write_text("".join(f"http://127.0.0.1:{port}/{n}/mcp\n" for n in range(count)))
    with run_server([*MANY_TOOLS_COMMAND, "--tools=1", f"--port={port}"], port):
        print_command_row(
            f"`run --targets`, {count} URLs", "run", f"--targets={targets}", f"--out-dir={runs}"
        )
    for report_format in ("human", "html"):
        print_command_row(
            f"`compare`, {count} runs, {report_format}",
            "compare",
            str(runs),
            f"--format={report_format}",
        )


print("| Server | Excluding startup | Including startup |\n|---|---|---|")
for label, command in LAUNCHED_SERVERS.items():
    print_launch_row(label, command)
for tool_count in (100, 1000):
    print_launch_row(
        f"{tool_count} read-only tools", [*MANY_TOOLS_COMMAND, f"--tools={tool_count}"]
    )

print("\n| Command | Time | Peak memory |\n|---|---|---|")
with tempfile.TemporaryDirectory() as temporary_directory:
    saved_run_path = Path(temporary_directory, "demo.json")
    saved_run_path.write_text(print_command_row("`demo`", "demo", "--format=json")[0].output)
    print_command_row("`list`", "list")
    print_command_row("`report`, html", "report", str(saved_run_path), "--format=html")
    for size in (100, 1000):
        print_batch_rows(Path(temporary_directory), size)
