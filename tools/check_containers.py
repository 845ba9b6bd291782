"""Builds docker/Dockerfile and runs the services of docker/compose.yaml, with no Docker engine or registry.

Run it as root on Debian 12 or later, with these installed:

    apt-get install podman buildah runc mmdebstrap docker-compose
    pip install podman-compose kubernetes-validate

A Debian with Python, made from this machine's apt sources, stands in for the base image; making it is the
only use of the network. The containers share one network namespace that has only loopback, so bridge
networks and published ports are not exercised. Images and containers live in a temporary directory.
"""

import argparse
import json
import os
import platform
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

ROOT = Path(__file__).resolve().parent.parent
DOCKER = ROOT / "docker"
PROGRAMS = (
    "podman",
    "buildah",
    "runc",
    "mmdebstrap",
    "docker-compose",
    "podman-compose",
    "kubernetes-validate",
)
PROJECT = "check"
BASE = "localhost/base"
TARGETS = {"utf8-service": "demo", "gateway": "gateway", "senders": "demo", "old-site": "demo"}
PATIENCE = 60

# These settings ask the least of the machine: no overlay mounts, systemd or journal.
ENGINE = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "{scratch}/engine"
"""
STORAGE = """
[storage]
driver = "vfs"
graphroot = "{scratch}/graph"
runroot = "{scratch}/run"
"""
# Runs in a container: fetches a URL, or posts a form to it, and prints the type and the body.
FETCH = """
import sys, urllib.request as web
answer = web.build_opener(web.ProxyHandler({})).open(sys.argv[1], sys.argv[2].encode() or None, 10)
sys.stdout.buffer.write(answer.headers["Content-Type"].encode() + b"\\n" + answer.read())
"""


class CheckError(Exception):
    pass


def run(*command: str | Path) -> bytes:
    done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, timeout=600)
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace")
        raise CheckError(f"{' '.join(map(str, command))} exited with {done.returncode}\n{output}")
    return done.stdout


def expect(what: str, holds: object, seen: object) -> None:
    if not holds:
        raise CheckError(f"{what}; saw {seen}")
    print(f"ok: {what}", flush=True)


def wait_for(what: str, probe: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()) and time.monotonic() < deadline:
        time.sleep(0.2)
    expect(what, result, f"nothing of it in {PATIENCE} s")


def container(service: str) -> str:
    return f"{PROJECT}_{service}_1"


def inspect(service: str) -> Any:
    return json.loads(run("podman", "inspect", container(service)))[0]


def log(service: str) -> str:
    command = ["podman", "logs", container(service)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.decode()


def healthy(service: str) -> bool:
    """Podman leaves the schedule of health checks to systemd, which may not be running."""
    command = ["podman", "healthcheck", "run", container(service)]
    return subprocess.run(command, capture_output=True).returncode == 0


def fetch(url: str, form: str = "") -> tuple[str, bytes]:
    output = run("podman", "exec", container("utf8-service"), "python3", "-c", FETCH, url, form)
    kind, _, body = output.partition(b"\n")
    return kind.decode(), body


def validate() -> None:
    run("docker-compose", "-f", DOCKER / "compose.yaml", "config", "--quiet")
    print("ok: docker-compose accepts compose.yaml")
    # It only warns of a kind that it does not know, so count what passed.
    report = run("kubernetes-validate", "--strict", DOCKER / "kubernetes.yaml").decode()
    objects = (DOCKER / "kubernetes.yaml").read_text().count("\nkind: ")
    expect("kubernetes-validate accepts every object", report.count(" passed ") == objects, report)


def make_base(archive: Path) -> None:
    apt = Path("/etc/apt")
    sources = [*apt.glob("sources.list"), *apt.glob("sources.list.d/debian.sources")]
    if not sources:
        raise CheckError(f"{apt} has no Debian sources to make the base image from")
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    # Like the official image, it has no bytecode for the standard library.
    strip = '--customize-hook=find "$1/usr" -name "*.pyc" -delete'
    run("mmdebstrap", "--variant=essential", "--include=python3", strip, suite, archive, *sources)


def build(archive: Path) -> None:
    run("podman", "import", archive, BASE)
    for target in sorted(set(TARGETS.values())):
        # The OCI format has no place for a health check.
        options = ["--format=docker", "--isolation=chroot", "--pull-never", f"--build-arg=BASE={BASE}"]
        names = [f"--target={target}", f"--tag=localhost/{target}"]
        run("buildah", "bud", *options, *names, "-f", DOCKER / "Dockerfile", ROOT)
    base, image = (
        int(run("podman", "image", "inspect", "--format={{.Size}}", name))
        for name in (BASE, "localhost/gateway")
    )
    print(f"ok: the image builds, and adds {(image - base) / 1e6:.1f} MB to its base", flush=True)


def start(scratch: Path) -> None:
    hosts, override = scratch / "hosts", scratch / "override.yaml"
    hosts.write_text(f"127.0.0.1 localhost {' '.join(TARGETS)}\n")
    hosts.chmod(0o644)
    services = {
        name: {
            "image": f"localhost/{target}",
            "network_mode": "none" if name == "utf8-service" else "service:utf8-service",
            "volumes": [f"{hosts}:/etc/hosts:ro"],
        }
        for name, target in TARGETS.items()
    }
    for name in ("utf8-service", "old-site"):
        services[name]["ports"] = "RESET"
    override.write_text(json.dumps({"services": services}).replace('"RESET"', "!reset []"))
    files = ["-f", str(DOCKER / "compose.yaml"), "-f", str(override)]
    options = ["-p", PROJECT, "--in-pod=false", "--podman-run-args=--pull=never"]
    # In the background, because a newer Podman makes it wait for the health check, which is run from here.
    with ThreadPoolExecutor() as background:
        up = background.submit(run, "podman-compose", *files, *options, "up", "--detach", "--no-build")
        try:
            wait_for("the image's health check passes", lambda: healthy("gateway"))
        finally:
            up.result()


def check_text() -> None:
    wait_for("the senders finish", lambda: inspect("senders")["State"]["Status"] == "exited")
    senders = runpy.run_path(str(DOCKER / "demo/senders.py"))
    sent = [*senders["LINES"].values(), senders["RECEIPT"], senders["DAMAGED"].decode("shift_jis", "replace")]
    sent.append(" / ".join(senders["ADMISSION"].format("UNICODE UTF-8").strip().splitlines()))
    sent.append(f"{len(senders['SYSLOG'].encode())} {senders['SYSLOG'].strip()}")
    wait_for("the datagram reaches the service", lambda: "router7" in log("utf8-service"))
    got = log("utf8-service").splitlines()
    expect("the service got every line, and nothing else", got == [f"got {line}" for line in sent], got)
    output = log("senders")
    expect("the till's answer came back as Shift_JIS", f"Shift_JIS: {senders['RECEIPT']}" in output, output)
    metrics = fetch("http://127.0.0.1:9901/metrics")[1].decode()
    expect("the damaged byte is counted", 'invalid_sequences_total{route="tills"} 1\n' in metrics, metrics)
    expect("the damaged byte is logged", "first_bytes=ff" in log("gateway"), "no such line")
    page = fetch("http://127.0.0.1:9901/")[1].decode()
    expect("the status page shows the datagram's sender", '"127.0.0.1" = "koi8-r"' in page, page)


def check_site() -> None:
    title, message = "欢迎光临留言板", "你好，世界"
    _, original = fetch("http://127.0.0.1:8081/")
    expect("the old site serves GBK", title.encode("gbk") in original, original)
    kind, body = fetch("http://127.0.0.1:8000/", f"message={quote(message)}")
    page = body.decode(errors="replace")
    converted = kind.endswith("charset=utf-8") and title in page and "gb2312" not in page
    expect("its page arrives as UTF-8, and says so", converted, (kind, page))
    expect(
        "a UTF-8 form reaches it as GBK", f"{message} <code>{message.encode('gbk').hex(' ')}<" in page, page
    )


def check_process(service: str) -> None:
    """The gateway is a confined PID 1, and SIGTERM alone stops it."""
    name = container(service)
    status = run("podman", "exec", name, "cat", "/proc/1/status").decode()
    fields = {key: value.split() for key, _, value in (line.partition(":") for line in status.splitlines())}
    confined = (
        "0" not in fields["Uid"] and int(fields["CapBnd"][0], 16) == 0 and fields["NoNewPrivs"] == ["1"]
    )
    expect("the gateway is PID 1", fields["Name"] == ["utf8-gateway"], fields["Name"])
    expect("it is not root, and can gain no privilege", confined, status)
    mounts = run("podman", "exec", name, "cat", "/proc/1/mounts").decode()
    options = next(line.split()[3] for line in mounts.splitlines() if line.split()[1] == "/")
    expect("its file system is read-only", "ro" in options.split(","), options)
    check_stop(service)


def check_stop(service: str) -> None:
    run("podman", "stop", "--time=10", container(service))
    code = inspect(service)["State"]["ExitCode"]
    expect(f"{service} exits with 0 on SIGTERM", code == 0, code)


def check_defaults() -> None:
    """The image by itself: its own user and command, with an option from the environment."""
    name, text = container("image"), "日本語"
    hardening = ["--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--network=none"]
    variables = ["--env=UTF8_GATEWAY_CLIENT_CHARSET=euc-jp", "--env=UTF8_GATEWAY_WORKERS=2"]
    run(
        "podman",
        "run",
        "--detach",
        "--pull=never",
        f"--name={name}",
        *hardening,
        *variables,
        "localhost/gateway",
    )
    wait_for("the default command becomes healthy, with two workers", lambda: healthy("image"))
    send = f"import socket; socket.create_connection(('127.0.0.1', 9000)).sendall({text.encode('euc-jp')!r})"
    run("podman", "exec", name, "python3", "-c", send)
    wait_for("it prints what a client sends", lambda: text in log("image"))
    check_process("image")


def check(scratch: Path, archive: Path) -> None:
    for variable, text in {"CONTAINERS_CONF": ENGINE, "CONTAINERS_STORAGE_CONF": STORAGE}.items():
        (scratch / variable).write_text(text.format(scratch=scratch))
        os.environ[variable] = str(scratch / variable)
    validate()
    if not archive.exists():
        make_base(archive)
    build(archive)
    try:
        start(scratch)
        check_text()
        check_site()
        run("podman", "kill", "--signal=HUP", container("gateway"))
        wait_for("SIGHUP reloads the file", lambda: "INFO reloaded" in log("gateway"))
        check_process("gateway")
        check_stop("old-site")
        check_stop("utf8-service")
        check_defaults()
    finally:
        for service in TARGETS:
            print(*(f"{service:12} | {line}" for line in log(service).splitlines()), sep="\n")
        # Dependents first, or Podman refuses.
        for service in ("image", "senders", "gateway", "old-site", "utf8-service"):
            run("podman", "rm", "--force", "--ignore", "--time=1", container(service))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base", type=Path, metavar="TAR", help="keep the base image here, and reuse it")
    archive = parser.parse_args().base
    # Finds the tools of a virtual environment that has not been activated.
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    try:
        if missing := [name for name in PROGRAMS if not shutil.which(name)]:
            raise CheckError(f"install {', '.join(missing)}; see --help")
        if os.geteuid():
            raise CheckError("this needs root")
        with tempfile.TemporaryDirectory() as scratch:
            check(Path(scratch), archive.resolve() if archive else Path(scratch, "base.tar"))
    except (CheckError, subprocess.TimeoutExpired) as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    print("All checks passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
