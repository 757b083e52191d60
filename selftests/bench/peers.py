# SPDX-License-Identifier: GPL-2.0-only
"""Each way of probing a function, as a context in which it is armed."""

import contextlib
import dataclasses
import json
import os
import pathlib
import re
import shlex
import subprocess
import tempfile
import time

KPROBES = pathlib.Path("/sys/kernel/debug/kprobes/list")
KPROBE_EVENTS = pathlib.Path("/sys/kernel/debug/tracing/kprobe_events")
OPTIMISATION = pathlib.Path("/proc/sys/debug/kprobes-optimization")

# A probe is flagged as optimised before it is, and nothing tells when it is.
SETTLE_S = 0.7


class Failure(Exception):
    pass


@dataclasses.dataclass
class Probe:
    address: int
    symbol: str
    offset: int
    kind: str           # jump, trap, ftrace or return
    never_jump: bool    # a jump here would cover a branch's target


@dataclasses.dataclass
class Session:
    arm_s: float = 0
    kernel_kb: int = 0
    process_kb: int = 0
    pid: int = 0
    output: str = ""    # once it has ended


def run(*argv, **options):
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE,
                          **options).stdout


def kilobytes(path, *fields):
    text = pathlib.Path(path).read_text()
    return sum(int(re.search(rf"^{field}:\s*(\d+)", text, re.M)[1])
               for field in fields)


def cpu_ns(pid):
    return sum(int(path.read_text().split()[0])
               for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat"))


def kernel_kb():
    return kilobytes("/proc/meminfo", "VmallocUsed", "Percpu", "SUnreclaim")


@contextlib.contextmanager
def arming(session):
    before_kb, start = kernel_kb(), time.monotonic()
    yield
    session.arm_s += time.monotonic() - start
    time.sleep(SETTLE_S)
    session.kernel_kb += kernel_kb() - before_kb


@contextlib.contextmanager
def optimisation(setting):
    before = OPTIMISATION.read_text()
    OPTIMISATION.write_text(str(setting))
    try:
        yield
    finally:
        OPTIMISATION.write_text(before)


@contextlib.contextmanager
def module(path, *parameters):
    run("insmod", path, *parameters)
    try:
        yield
    finally:
        run("rmmod", path.stem)


@contextlib.contextmanager
def loaded(work):
    """A task that still sleeps in a copy keeps the module, which can serve again."""
    holders = pathlib.Path("/sys/module/linetimes/holders")
    if not holders.exists():
        run("insmod", work / "linetimes.ko")
    try:
        yield
    finally:
        if holders.exists() and not any(holders.iterdir()):
            run("rmmod", "linetimes")


@contextlib.contextmanager
def around_cat(argv, session):
    """Run a tool whose command is cat: it is armed once cat answers."""
    with tempfile.TemporaryFile("w+") as errors, \
         subprocess.Popen(argv, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=errors) as tool:
        with arming(session):
            print("armed", file=tool.stdin, flush=True)
            armed = tool.stdout.readline() == "armed\n"
        if armed:
            session.pid = tool.pid
            session.process_kb = kilobytes(f"/proc/{tool.pid}/status", "VmRSS")
            yield session
        session.output = tool.communicate()[0]
        if tool.returncode or not armed:
            errors.seek(0)
            raise Failure(f"{argv[0]} failed:\n{errors.read()}")


@contextlib.contextmanager
def nothing():
    yield Session()


@contextlib.contextmanager
def linetimes(work, plan, output_format="json", options=()):
    session = Session()
    with contextlib.ExitStack() as stack:
        with arming(session):
            stack.enter_context(loaded(work))
        yield stack.enter_context(around_cat(
            [work / "linetimes", "record", "--plan", work / f"{plan}.plan",
             "--max-overhead", "100", f"--format={output_format}", *options,
             "--", "cat"],
            session))


def copies(work, plan, options=()):
    return linetimes(work, f"{plan}-copy", options=["--engine=copy", *options])


@contextlib.contextmanager
def bpf(work, plan):
    with around_cat([work / "linetimes", "record", "--engine=bpf", "--plan",
                     work / f"{plan}.plan", "--max-overhead", "100", "--format=json",
                     "--", "cat"], Session()) as session:
        yield session


def measured_function(session):
    """A run that lost calls would look cheaper than it is."""
    function = json.loads(session.output)["functions"][0]
    if function["missed"] or not function["calls"]:
        raise Failure(f"{function['name']}: {function['calls']} calls, "
                      f"{function['missed']} missed")
    return function


def planned_places(plan):
    """For each symbol and offset in a plan, whether it forbids a jump."""
    symbols, places = {}, {}
    for line in plan.read_text().splitlines():
        fields = dict(re.findall(r"(\w+)=(\S*)", line))
        if line.startswith("code "):
            symbols[fields["id"]] = fields["symbol"]
        elif line.startswith("at "):
            place = symbols[fields["code"]], int(fields["offset"], 0)
            places[place] = fields.get("nojump") == "1"
    return places


def armed_probes(work, plan):
    """What the kernel has armed for the session of linetimes that is running.

    The plan alone would not tell which fall-back addresses were taken.
    """
    places = planned_places(work / f"{plan}.plan")
    probes = []
    for row in KPROBES.read_text().splitlines():
        address, letter, symbol, offset = re.match(
            r"(\w+) +(\w) +([^\s+]+)\+?(\w*)", row).groups()
        offset = int(offset or "0", 16)
        # With indirect branch tracking the kernel moves an entry's probe.
        place = symbol, 0 if letter == "r" else offset
        if place not in places or "[DISABLED]" in row:
            continue
        kind = ("return" if letter == "r" else
                "ftrace" if "[FTRACE]" in row else
                "jump" if "[OPTIMIZED]" in row else "trap")
        probes.append(Probe(int(address, 16), symbol, offset, kind,
                            places[place]))
    return sorted(probes, key=lambda probe: probe.address)


def line_probes(probes):
    return [probe for probe in probes if probe.kind != "return"]


def floor_parameters(probes):
    arrays = {
        "lines": [probe.address for probe in line_probes(probes)],
        "traps": [int(probe.never_jump) for probe in line_probes(probes)],
        "entries": [probe.address for probe in probes
                    if probe.kind == "return"],
    }
    return [f"{name}={','.join(map(str, values))}"
            for name, values in arrays.items() if values]


@contextlib.contextmanager
def floor(work, probes, count=False):
    session = Session()
    with contextlib.ExitStack() as stack:
        with arming(session):
            stack.enter_context(module(work / "lt_floor.ko",
                                       f"count={int(count)}",
                                       *floor_parameters(probes)))
        yield session


def floor_hits():
    text = pathlib.Path("/sys/module/lt_floor/parameters/hits").read_text()
    return [int(hits) for hits in text.split(",")]


def kprobe_events(text):
    # Truncating the file would remove other people's events.
    with open(os.open(KPROBE_EVENTS, os.O_WRONLY), "wb", buffering=0) as file:
        for line in text.splitlines():
            file.write(line.encode())


@contextlib.contextmanager
def perf(work, probes):
    """perf would make jumps where they crash, so forbid those meanwhile."""
    session = Session()
    with contextlib.ExitStack() as stack:
        stack.enter_context(module(
            work / "lt_floor.ko", "guard=1", *floor_parameters(
                [probe for probe in probes if probe.never_jump])))
        data = stack.enter_context(tempfile.TemporaryDirectory())
        stack.callback(kprobe_events, "-:lt_bench/")
        with arming(session):
            kprobe_events("".join(
                f"r:lt_bench/return {probe.symbol}\n"
                if probe.kind == "return" else
                f"p:lt_bench/line {probe.symbol}+{probe.offset}\n"
                for probe in probes))
        yield stack.enter_context(around_cat(
            ["perf", "record", "--all-cpus", "--no-buildid", "--synth=no",
             "--no-bpf-event", "-e", "lt_bench:*", "-o", f"{data}/perf.data",
             "--", "cat"], session))


@contextlib.contextmanager
def stap(work, function):
    # SystemTap turns optimisation off, and leaves it so.
    with optimisation(OPTIMISATION.read_text()), \
         around_cat(["staprun", "-c", "cat", work / f"stap_{function}.ko"],
                    Session()) as session:
        yield session


def stap_on_program(work, function, command):
    """Given a command, SystemTap probes no other process than that."""
    with optimisation(OPTIMISATION.read_text()):
        return run("staprun", "-c", shlex.join(map(str, command)),
                   work / f"stap_{function}.ko")
