"""Starts the benchmark servers on loopback, and measures commands."""

import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from delay_relay import DelayRelay

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
AUTHPROOF_BINARY = os.environ["AUTHPROOF"]
SERVERS = {
    "Reference server": [AUTHPROOF_BINARY, "reference-server"],
    "TypeScript SDK 1.x": [f"{FIXTURES}/.tools/bin/node", f"{FIXTURES}/node/sdk-v1.js", "correct"],
    "TypeScript SDK 2.x": [f"{FIXTURES}/.tools/bin/node", f"{FIXTURES}/node/sdk-v2.js", "correct"],
    "Python mcp": [f"{FIXTURES}/python/.venv/bin/python", f"{FIXTURES}/python/sdk.py", "correct"],
}


@dataclass
class Measurement:
    seconds: float
    peak_megabytes: float
    output: str


def measure_commands(*commands: Sequence[str], env: Mapping[str, str] = os.environ) -> Measurement:
    """Runs `commands` sequentially. Returns the total time, peak memory and last output."""
    total = Measurement(0, 0, "")
    for command in commands:
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, env=env, stdout=output, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            total.seconds += time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            # Exit 1 (findings) and exit 3 (incomplete, as without credentials) are finished runs.
            if process.returncode not in (0, 1, 3):
                raise SystemExit(f"exit {process.returncode} from {' '.join(command)}")
            total.peak_megabytes = max(total.peak_megabytes, usage.ru_maxrss / 1024)
            output.seek(0)
            total.output = output.read()
    return total


def compute_median_seconds(measurements: Sequence[Measurement]) -> float:
    return statistics.median(measurement.seconds for measurement in measurements)


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def run_server(
    command: Sequence[str], port: int, env: Mapping[str, str] = os.environ
) -> Iterator[Path]:
    """Runs `command` until the block exits. Yields the path of its standard output file."""
    with tempfile.NamedTemporaryFile() as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                with socket.socket() as client_socket:
                    if client_socket.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield Path(output.name)
        finally:
            process.terminate()
            process.wait()


@contextmanager
def run_deployment(server: Sequence[str], delay: float) -> Iterator[dict[str, str]]:
    """Runs `server` and a mock issuer behind relays of `delay` seconds. Yields the environment."""
    ports = [find_free_port(), find_free_port()]
    server_origin, issuer = (
        f"http://127.0.0.1:{DelayRelay(port, delay).port if delay else port}" for port in ports
    )
    with tempfile.TemporaryDirectory() as home:
        serve_command = [
            AUTHPROOF_BINARY,
            "serve",
            f"--listen=127.0.0.1:{ports[1]}",
            f"--advertise={issuer}",
        ]
        serve_command += [
            f"--resource={server_origin}/mcp",
            "--scope=mcp:read",
            f"--keys={home}/keys.json",
        ]
        with run_server(serve_command, ports[1]) as output_path:
            while not (lines := output_path.read_text().splitlines()):
                time.sleep(0.05)
            env = {**os.environ, **dict(line.split("=", 1) for line in lines), "HOME": home}
            env |= {"PORT": str(ports[0]), "AUTHPROOF_PORT": str(ports[0])}
            with run_server(server, ports[0], env):
                yield env
