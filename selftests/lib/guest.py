# SPDX-License-Identifier: GPL-2.0-only
"""For tests that run in a guest: the fixture modules, sessions and profiles."""

import collections
import contextlib
import functools
import json
import os
import pathlib
import re
import subprocess
import sys
import time

import copying
import ktap
import standin
from ktap import check, eq

# Importing this is what keeps a guest test away from the host's kernel.
if not os.environ.get("LINETIMES_GUEST"):
    sys.exit(f"{sys.argv[0]} loads modules: run it through selftests/run")

SOURCES = ktap.TOP / "selftests/guest/modules"
MODULES = pathlib.Path("/lib/modules") / os.uname().release / "extra"
REPORT = pathlib.Path("/sys/kernel/debug/linetimes/report")
RESET = pathlib.Path("/sys/kernel/debug/linetimes/reset")
TRACING = pathlib.Path("/sys/kernel/debug/tracing")

# Emulated probes are so slow that any busy loop would trip the guard, and the
# default pool takes most of a debug kernel's time to allocate.
MAXACTIVE = 256
OPTIONS = "--max-overhead", "100", "--maxactive", str(MAXACTIVE)

KCONFIG = pathlib.Path(os.environ["LINETIMES_KCONFIG"]).read_text()


BPF = os.environ.get("ENGINE") == "bpf"
if BPF:
    ktap.run = standin.run
    REPORT = RESET = standin.ModuleFile()
# The module is told of a change to the kernel at once. The BPF engine has to look.
NOTICE_S = 1 if BPF else 0

COPY = os.environ.get("ENGINE") == "copy"
if COPY:
    subprocess.Popen = copying.Popen
# For "linetimes plan", unless the case edits the plan or gives it to the module itself.
PLAN_OPTIONS = [copying.OPTION] if COPY else []


def need_module(what="this"):
    if BPF:
        standin.need_module(what)


def need_kprobes(what):
    if COPY:
        ktap.skip(f"{what} needs kprobes")


def kernel_has(option):
    return f"\nCONFIG_{option}=" in KCONFIG


# Lockdep makes the clock slow to read, a trap's cost vary, and a tick long.
DEBUG = kernel_has("LOCKDEP")
TIME_PERCENT, TICK_US = (10, 300) if DEBUG else (5, 0)

START = RETURN = None


def once(function):
    """Share a costly result among cases, and its failure too."""
    outcomes = {}

    @functools.wraps(function)
    def shared(*args):
        if args not in outcomes:
            try:
                outcomes[args] = function(*args)
            except Exception as error:
                outcomes[args] = error
        if isinstance(outcomes[args], Exception):
            raise outcomes[args]
        return outcomes[args]
    return shared


@once
def tags():
    paths = [*SOURCES.glob("*.c"), *SOURCES.parent.glob("programs/*.c*")]
    found = [(tag, number) for path in paths
             for number, text in enumerate(path.read_text().splitlines(), 1)
             for tag in re.findall(r"/\* @(\w+) \*/", text)]
    eq(len(dict(found)), len(found), "tags that are unique")
    return dict(found)


def need_exact_costs():
    if DEBUG:
        ktap.skip("under lockdep, a probe's cost varies by hundreds of instructions")


def wait_until(condition, what, seconds=60, pause=0.1):
    deadline = time.monotonic() + seconds
    while not condition():
        check(time.monotonic() < deadline, f"never happened: {what}")
        time.sleep(pause)


def loaded(module):
    return os.path.exists(f"/sys/module/{module}")


def load(module):
    if module == "linetimes":
        need_module()
    if not (MODULES / f"{module}.ko").exists():
        ktap.skip(f"{module} is not built for this kernel")
    if not loaded(module):
        ktap.run("insmod", MODULES / f"{module}.ko")


def stubs():
    """The modules that hold copies. Each uses linetimes.ko."""
    return sorted(path.name for path in pathlib.Path("/sys/module").glob("linetimes_copy_*"))


def unload(module):
    if module == "linetimes" and stubs():
        ktap.tool("stop", status=None)
        wait_until(lambda: not stubs(), "the last call leaving the copies")
    if loaded(module):
        ktap.run("rmmod", module)


def drive(*requests, module="lt_fixture"):
    """Make the fixture call its functions; see modules/driver.c.

    Returns the last call's result, and the shortest call in nanoseconds.
    """
    control = pathlib.Path("/proc", module)
    for request in requests:
        control.write_text(request)
    return tuple(map(int, control.read_text().split()))


def command(*requests):
    """The end of a command line that makes `record` do as drive() does."""
    return ["--", "sh", "-c", "; ".join(f"echo {request} >/proc/lt_fixture"
                                        for request in requests)]


@contextlib.contextmanager
def calling(name, arg=0):
    """Keep another task calling a function of the fixture; yields its pid."""
    with subprocess.Popen(command(f"{name} 2000000000 {arg}")[1:]) as task:
        try:
            yield task.pid
        finally:
            task.kill()


@once
def unlinkat():
    """The function that does the work of unlink(), which has been renamed."""
    return re.search(r" ((do|filename)_unlinkat)$",
                     pathlib.Path("/proc/kallsyms").read_text(), re.M)[1]


def unlink_missing_files(count):
    for _ in range(count):
        with contextlib.suppress(FileNotFoundError):
            os.unlink("/tmp/missing")


def kprobes():
    return pathlib.Path("/sys/kernel/debug/kprobes/list").read_text()


def ftrace_hooks():
    return (TRACING / "enabled_functions").read_text()


def probes():
    return kprobes() + (ftrace_hooks() if COPY else "")


def enabled_probes():
    return [row for row in probes().splitlines() if "[DISABLED]" not in row]


@contextlib.contextmanager
def optimisation(enabled):
    switch = pathlib.Path("/proc/sys/debug/kprobes-optimization")
    switch.write_text(str(int(enabled)))
    try:
        yield
    finally:
        switch.write_text("1")


@contextlib.contextmanager
def live_patch():
    """Have lt_patch replace fix_patched."""
    load("lt_patch")
    patch = pathlib.Path("/sys/kernel/livepatch/lt_patch")
    try:
        wait_until(lambda: (patch / "transition").read_text() == "0\n", "patching")
        yield
    finally:
        (patch / "enabled").write_text("0")
        wait_until(lambda: ktap.run("rmmod", "lt_patch", status=None).returncode == 0,
                   "removing the patch")


@contextlib.contextmanager
def fexit(function):
    if not kernel_has("DEBUG_INFO_BTF"):
        ktap.skip("this kernel has no BTF, which fexit programs need")
    with subprocess.Popen([ktap.BUILD / "programs/fexit", function], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bpf:
        eq(bpf.stdout.readline(), "attached\n", "the BPF loader")
        yield


@contextlib.contextmanager
def kernel_log():
    """Yield a list, which gets the messages that were logged meanwhile."""
    messages = []
    log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    os.lseek(log, 0, os.SEEK_END)
    try:
        yield messages
        with contextlib.suppress(BlockingIOError):
            while True:
                messages.append(os.read(log, 8192).decode().partition(";")[2])
    finally:
        os.close(log)


def stack_ns(stacks, state, *functions, waker=()):
    """The time of the stacks that have all these functions, and wakers that have those."""
    def names(owner):
        return {frame["function"] for frame in owner.get("frames", ())}

    return sum(stack["total_ns"] for stack in stacks
               if stack["state"] == state and set(functions) <= names(stack) and
               set(waker) <= names(stack.get("waker", {})) |
               {stack.get("waker", {}).get("comm")})


class Function(dict):
    """A function of a profile, whose rows can be named by the source's tags."""

    def row(self, tag):
        rows = [row for row in self["lines"] if row.get("line") == tags()[tag]]
        eq(len(rows), 1, f"rows for @{tag} in {self['lines']}")
        return rows[0]

    def row_calling(self, callee):
        rows = [row for row in self["lines"]
                if callee in row.get("callees", ())]
        eq(len(rows), 1, f"rows of {self['name']} that call {callee}")
        return rows[0]

    def check_calls(self, calls, **others):
        """Counters that are not named must be zero."""
        want = {"calls": calls, "in_flight": 0, "missed": 0, "filtered": 0,
                "unwound": 0, "unexplained_calls": 0, **others}
        eq({key: self.get(key, 0) for key in want}, want, self["name"])

    def check_hits(self, **hits):
        eq({tag: self.row(tag)["hits"] for tag in hits}, hits, "hits")

    def check_times(self, **us):
        """The average of a hit, or the least where a tick would spoil that."""
        for tag, want in us.items():
            row = self.row(tag)
            ns = row["min_ns"] if DEBUG else row["total_ns"] / row["hits"]
            ktap.near(ns / 1000, want, percent=TIME_PERCENT,
                      what=f"microseconds for each hit of @{tag}")

    def check_balance(self):
        """Edges in = hits = edges out, and each call starts and ends once."""
        into, out_of = collections.Counter(), collections.Counter()
        for edge in self["edges"]:
            into[edge["to"]] += edge["count"]
            out_of[edge["from"]] += edge["count"]
        eq((out_of[START], into[RETURN]), (self["calls"],) * 2,
           f"{self['name']}: edges from the start and to the return")
        for row in self["lines"]:
            eq((into[row["id"]], out_of[row["id"]]), (row.get("hits", 0),) * 2,
               f"{self['name']}: edges into and out of {row}")

    def check_stacks(self):
        """In each state, the stacks of a line or a slow call add up to its time."""
        for owner in self["lines"] + self["slowest"]:
            if "total_ns" not in owner:
                continue
            want = {"sleep": owner["sleep_ns"], "runq": owner["runq_ns"]}
            want["work"] = max(owner["total_ns"] - sum(want.values()) -
                               owner["irq_ns"], 0)
            eq({state: stack_ns(owner.get("stacks", ()), state) for state in want},
               want, f"{self['name']}: the stacks of {owner.get('line', 'a slow call')}")

    def groups(self, key="groups"):
        return {group.get("value"): group["calls"] for group in self[key]}

    def hits(self):
        return {row["line"]: row["hits"] for row in self["lines"]
                if row.get("hits")}

    def edges(self):
        lines = {row["id"]: row["line"] for row in self["lines"]}
        return {(lines.get(edge["from"]), lines.get(edge["to"])): edge["count"]
                for edge in self["edges"] if edge["count"]}

    def check_straight(self):
        """Every call went once through the same lines, in the same order."""
        self.check_balance()
        eq(set(self.edges().values()), {self["calls"]},
           f"counts of the edges {self.edges()}")


class Profile(dict):
    def __init__(self, text):
        super().__init__(json.loads(text))
        self.functions = [Function(entry) for entry in self["functions"]]
        if COPY:
            ktap.note("\n".join(warning for entry in self.functions
                                for warning in entry.get("warnings", ())
                                if "cannot be copied" in warning))

    def function(self, name):
        found = [entry for entry in self.functions if entry["name"] == name]
        eq(len(found), 1, f"functions named {name}")
        return found[0]

    def text(self, *options):
        path = ktap.scratch() / "profile.json"
        path.write_text(json.dumps(self))
        return ktap.tool("report", *options, path).stdout


def fixtures(*names, module="lt_fixture"):
    """Load the module, and spell its functions as targets."""
    load(module)
    return [f"{module}:{name}" for name in names]


def fixture_symbols(start):
    """Versions of gcc number a function's clones and parts differently."""
    return re.findall(rf" ({re.escape(start)}\S*)$",
                      ktap.run("nm", MODULES / "lt_fixture.ko").stdout, re.M)


def with_site(plan, offset, code):
    """Give a plan of one function a site that the planner would not make."""
    sites = len(re.findall(r"^site ", plan, re.M))
    return (f"{plan[:plan.rindex('end')]}site id={sites} row=0\n"
            f"at code=0 offset={offset} frame=any bytes={code}\nend\n")


def record(*args):
    return Profile(ktap.tool("record", "--format=json", *OPTIONS, *args).stdout)


def report():
    return Profile(ktap.tool("report", "--format=json").stdout)


@contextlib.contextmanager
def session(*args):
    ktap.tool("start", *OPTIONS, *args)
    try:
        yield
    finally:
        ktap.tool("stop")


@contextlib.contextmanager
def module_session(*names, **parameters):
    """A session that the module's own parameters begin. Copies need the tool."""
    if COPY:
        ktap.tool("start", "--max-overhead=100", *fixtures(*names),
                  *(f"--{name}={value}" for name, value in parameters.items()))
        try:
            yield
        finally:
            ktap.tool("stop", status=None)
        return
    targets = ",".join(fixtures(*names))
    unload("linetimes")
    ktap.run("modprobe", "linetimes", f"func={targets}", "max_overhead=100",
             *(f"{name}={value}" for name, value in parameters.items()))
    try:
        yield
    finally:
        unload("linetimes")


@once
def need_probes_after_returns():
    """For cases that need every line of a function of the kernel's own."""
    with session(*fixtures("fix_padded")):
        pass
    if "first return instruction" in str(report().functions[0].get("warnings")):
        ktap.skip("this kernel refuses every probe after a function's first return")


@once
def traps_lose_calls():
    """Whether a function needs an ftrace site to be measured, as on RHEL 8."""
    if BPF:
        return True
    load("linetimes")
    return "no ftrace site" in ktap.tool("doctor", status=None).stdout


def need_untraced_functions():
    if traps_lose_calls():
        need_module("a function without an ftrace site")
        ktap.skip("this kernel lets no return probe fire without an ftrace site")


def unlink_flow():
    """The lines and edges of a function of vmlinux, for the same work."""
    with session("-p", os.getpid(), f"kernel:{unlinkat()}"):
        unlink_missing_files(20)
    entry, = report().functions
    entry.check_calls(20, filtered=entry["filtered"])
    entry.check_balance()
    return repr((entry.hits(), sorted(entry.edges().items(), key=str)))


def call_counts():
    """Each function's count, from the module's own report."""
    return [int(count) for count in
            re.findall(r"call count: (\d+)", REPORT.read_text())]


def refused(*args, words, status=1, **options):
    """The tool must fail, and say each of the words."""
    done = ktap.tool(*args, status=status, **options)
    check(done.returncode > 0, f"status {done.returncode}: {done.stderr}")
    for word in words:
        ktap.contains(done.stderr, word, "the message")
    eq(done.stdout, "", "standard output")
    return done.stderr


def check_kmemleak():
    kmemleak = pathlib.Path("/sys/kernel/debug/kmemleak")
    if not kmemleak.exists():
        ktap.skip("this kernel has no kmemleak")
    unload("linetimes")
    # It takes two scans, five seconds after the allocation, to name a leak.
    time.sleep(5)
    for _ in range(2):
        kmemleak.write_text("scan")
    eq(re.findall(r"unreferenced.*(?:\n .*)*", kmemleak.read_text()), [], "leaks")


def cleanup():
    """No case may leave a probe behind, or pass its state on to the next."""
    standin.stop()
    left = probes()
    if loaded("lt_fixture"):
        drive("fix_stop_ticks", "fix_release")
    if left:
        unload("linetimes")
    check(not left or sys.exc_info()[0], f"probes were left:\n{left}")


def main(module_only=False):
    if module_only and BPF:
        print("KTAP version 1\n1..1\nok 1 all # SKIP these test the module itself")
        sys.exit(ktap.EXIT_SKIP)
    ktap.main(cleanup)
