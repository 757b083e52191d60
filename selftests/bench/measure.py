# SPDX-License-Identifier: GPL-2.0-only
"""The parts of the benchmark that attach probes. Start them through ./run."""

import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import time

import peers
import show

GUEST = bool(os.environ.get("LINETIMES_GUEST"))
COUNTING = bool(os.environ.get("LINETIMES_ICOUNT"))
UNIT = "instructions" if COUNTING else "ns"
KERNEL_FUNCTIONS = ["do_unlinkat", "vfs_read"]
MODES = {"linetimes": "", "linetimes --sparse": "-sparse"}
VALUE_OPTIONS = {"show": ["--show", "count"], "if": ["--if", "count >= 1"],
                 "by": ["--by", "count"],
                 "name": ["--by", "file->f_path.dentry->d_name.name"]}
SUBJECT = pathlib.Path("/sys/kernel/debug/lt_subject")
REGION = r'kernel\.\w+\("[^"]*"\)(?:\.return)?'

work = None     # what run has prepared
nfs = None      # a directory that this machine serves to itself


def target(*args, **bounds):
    """Only counts of instructions repeat well enough to be held to one."""
    if COUNTING:
        show.target(*args, **bounds)


def calls_and_rounds(function):
    if function == "nfsd4_open":
        return 1, 200
    if function == "long_read":
        return 10, 3
    return (20, 100) if COUNTING else (100, 30)


def call_ns(function, threads=1, shape=None):
    calls, rounds = shape or calls_and_rounds(function)
    parent = nfs if function == "nfsd4_open" else "/dev/shm"
    # A client that never preempts the server makes the same switches each time.
    policy = {"nfsd4_open": ["chrt", "--idle", "0"],
              "round_trip": ["taskset", "1", "chrt", "1"]}.get(function, [])
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        least, decile = peers.run(*policy, work / "workload", function, str(calls),
                                  str(rounds), str(threads), cwd=directory).split()
    # A rare round trip takes a shorter way, which only some runs would see.
    return float(decile if function == "nfsd4_open" else least)


def functions():
    if nfs and GUEST:
        peers.run("nfs-start")
    if not nfs:
        print("nfsd4_open is left out: no --nfs directory was given")
    return KERNEL_FUNCTIONS + ["nfsd4_open"] * bool(nfs)


def has_stap(function):
    return (work / f"stap_{function}.ko").exists()


class Comparison:
    """What each peer adds to a call of one function."""

    def __init__(self, function):
        self.function = function
        self.bare_ns = call_ns(function)
        self.probed_ns, self.sessions, self.probes = {}, {}, {}

    def measure(self, name, peer):
        with peer as self.sessions[name]:
            self.probed_ns[name] = call_ns(self.function)

    def measure_linetimes(self, name, plan):
        with peers.linetimes(work, plan) as self.sessions[name]:
            self.probes[name] = peers.armed_probes(work, plan)
            self.probed_ns[name] = call_ns(self.function)
        peers.measured_function(self.sessions[name])

    def measure_all(self):
        for name, suffix in MODES.items():
            self.measure_linetimes(name, self.function + suffix)
        probes = self.probes["linetimes"]
        self.measure("empty handlers", peers.floor(work, probes))
        self.measure("perf record", peers.perf(work, probes))
        if has_stap(self.function):
            self.measure("linetimes.stp", peers.stap(work, self.function))
        self.bare_ns = min(self.bare_ns, call_ns(self.function))
        return self

    def added(self, name):
        ns = self.probed_ns.get(name)
        return None if ns is None else ns - self.bare_ns


def show_added(runs):
    names = dict.fromkeys(name for run in runs for name in run.probed_ns)
    show.table([f"{UNIT} added to a call", *(run.function for run in runs)],
               *([name, *(run.added(name) for run in runs)] for name in names),
               ["(the call without probes)", *(run.bare_ns for run in runs)])


def probes_hit(function, probes):
    """The line probes that a call hits, each with how often."""
    calls = 2000
    with peers.floor(work, probes, count=True):
        before = peers.floor_hits()
        call_ns(function, shape=(calls, 1))
        after = peers.floor_hits()
    hits = [round((b - a) / calls) for a, b in zip(before, after)]
    return [pair for pair in zip(peers.line_probes(probes), hits) if pair[1]]


def part_floor():
    """linetimes against empty handlers on the same addresses"""
    for function in KERNEL_FUNCTIONS:
        run = Comparison(function)
        rows, own = [], {}
        for name, suffix in MODES.items():
            run.measure_linetimes(name, function + suffix)
            probes = run.probes[name]
            run.measure("floor", peers.floor(work, probes))
            run.bare_ns = min(run.bare_ns, call_ns(function))
            hit = probes_hit(function, probes)
            hits = sum(n for _, n in hit)
            jumps = sum(n for probe, n in hit if probe.kind == "jump")
            own[name] = (run.added(name) - run.added("floor")) / hits
            rows.append([name, len(peers.line_probes(probes)), hits, jumps,
                         run.added("floor"), run.added(name), own[name]])
            print(f"{name} hits in {function}:", *(
                f"+{probe.offset:#x}:{probe.kind}" for probe, _ in hit))
        show.table([function, "probes", "hits", "of jumps", "floor",
                    "added", "own/hit"], *rows)
        target(f"{function}: own instructions for a hit", own["linetimes"],
               at_most=60, goal=45)


def part_options():
    """what each option adds, and what the rest of the machine pays"""
    workloads = "vfs_read", "round_trip", "interrupt", "long_read"

    def times(plan, *options, names=workloads):
        with peers.linetimes(work, plan, options=options):
            return [call_ns(name) for name in names]

    def added(ns, base):
        return [a - b for a, b in zip(ns, base)]

    bare = [call_ns(name) for name in workloads]
    plain = times("vfs_read")
    show.table([f"{UNIT} that an option adds", "vfs_read"], *(
        [" ".join(words),
         *added(times(f"vfs_read-{name}", names=["vfs_read"]), plain)]
        for name, words in VALUE_OPTIONS.items()))
    show.table([f"{UNIT} added", *workloads],
               ["vfs_read", *added(plain, bare)],
               ["--stacks vfs_read", *added(times("vfs_read", "--stacks"), bare)],
               ["another function", *added(times("do_unlinkat"), bare)],
               ["--stacks, another function",
                *added(times("do_unlinkat", "--stacks"), bare)],
               ["(without a session)", *bare])


def part_peers():
    """linetimes against linetimes.stp and perf record"""
    runs = [Comparison(function).measure_all() for function in functions()]
    show_added(runs)
    for run in runs[:len(KERNEL_FUNCTIONS)]:
        if not has_stap(run.function):
            continue
        for name, must, goal in zip(MODES, (20, 40), (30, 70)):
            target(f"{run.function}: linetimes.stp over {name}",
                   run.added("linetimes.stp") / run.added(name),
                   at_least=must, goal=goal)


def bpf_added(function, plan):
    """What a call pays in its own task, and what the tool spends on it later."""
    calls, rounds = 20, 1000
    with peers.bpf(work, plan) as session:
        before_ns = peers.cpu_ns(session.pid)
        probed_ns = call_ns(function, shape=(calls, rounds))
        time.sleep(0.3)
        tool_ns = peers.cpu_ns(session.pid) - before_ns
    peers.measured_function(session)
    return probed_ns - call_ns(function), tool_ns / (calls * rounds)


def part_bpf():
    """the BPF engine against linetimes.stp, and its accuracy"""
    for function in KERNEL_FUNCTIONS:
        run = Comparison(function)
        if has_stap(function):
            run.measure("linetimes.stp", peers.stap(work, function))
        added = {name: bpf_added(function, function + suffix)
                 for name, suffix in MODES.items()}
        show.table([f"{UNIT} added to {function}", "in the task", "in the tool", "all"],
                   *([name, *parts, sum(parts)] for name, parts in added.items()),
                   ["linetimes.stp", None, None, run.added("linetimes.stp")])
        for name, must, goal in zip(MODES, (8, 18), (12, 25)):
            if has_stap(function):
                target(f"{function}: linetimes.stp over {name}",
                       run.added("linetimes.stp") / sum(added[name]),
                       at_least=must, goal=goal)
    for name, errors in subject_errors(peers.bpf).items():
        error, allowed = worst(errors, 60, 0.05)
        target(f"{name}: error of the worst line, instructions", error,
               at_most=allowed, goal=20)


def part_wall():
    """elapsed time, time to arm, and memory"""
    runs = [Comparison(function).measure_all() for function in functions()]
    show_added(runs)
    for run in runs:
        prepared = {name: run.function + suffix + ".plan"
                    for name, suffix in MODES.items()}
        prepared["linetimes.stp"] = f"stap_{run.function}.ko"
        rows = []
        for name, session in run.sessions.items():
            cost = [None, None]
            if name in prepared:
                cost = json.loads((work / f"{prepared[name]}.cost").read_text())
            rows.append([name, *cost, session.arm_s, session.kernel_kb / 1024,
                         session.process_kb / 1024])
        show.table([run.function, "prepare, CPU s", "prepare, MB", "arm, s",
                    "kernel, MB", "process, MB"], *rows)


def part_cpus():
    """one CPU in the function against two at once"""
    function = "vfs_read"

    def times():
        return [call_ns(function, threads, (1000, 8)) for threads in (1, 2)]

    bare, probed = times(), {}
    with peers.linetimes(work, function):
        probes = peers.armed_probes(work, function)
        probed["linetimes"] = times()
    others = {"empty handlers": peers.floor(work, probes),
              "perf record": peers.perf(work, probes)}
    if has_stap(function):
        others["linetimes.stp"] = peers.stap(work, function)
    for name, peer in others.items():
        try:
            with peer:
                probed[name] = times()
        except peers.Failure as error:
            # Its CPUs fight over one lock, and it gives up after 100 losses.
            if "Skipped too many probes" not in str(error):
                raise
            print(f"{name} aborted on two CPUs: it skipped too many probes")
    show.table([f"ns added to {function}", "one CPU", "two CPUs"],
               *([name, ns[0] - bare[0], ns[1] - bare[1]]
                 for name, ns in probed.items()))


def part_probes():
    """ten times the probes, the others in functions that are not running"""
    run = Comparison("vfs_read")
    rows = []
    for plan in "vfs_read", "crowd":
        run.measure_linetimes("linetimes", plan)
        probes = run.probes["linetimes"]
        run.measure("floor", peers.floor(work, probes))
        rows.append([f"{len(peers.line_probes(probes))} probes",
                     run.added("floor"), run.added("linetimes"),
                     run.added("linetimes") - run.added("floor")])
    show.table([f"{UNIT} added to vfs_read", "floor", "linetimes", "own"],
               *rows)


def stap_hits(output):
    """Each hit counts an edge, but for the call's own and the first line's."""
    calls = int(re.search(r"call count: (\d+)", output)[1])
    if not calls:
        raise peers.Failure("linetimes.stp saw no call")
    edges = sum(map(int, re.findall(r"^\t.* (\d+)$", output, re.M)))
    return round(edges / calls) + 2


def part_uprobes():
    """a function of a program"""
    program = work / "workload"
    if GUEST:
        # SystemTap cannot probe a file on overlayfs.
        peers.run("mount", "--bind", shutil.copy(program, "/tmp"), program)
    run = Comparison("user_lines")
    run.measure_linetimes("linetimes", run.function)
    plan = (work / f"{run.function}.plan").read_text()
    hits = {"linetimes": len(re.findall(r"^site ", plan, re.M))}
    if has_stap(run.function):
        output = peers.stap_on_program(
            work, run.function, [program, run.function, 20, 100, 1])
        run.probed_ns["linetimes.stp"] = float(output.split()[0])
        hits["linetimes.stp"] = stap_hits(output)
    # A round is long enough for the tool to fold its hits meanwhile.
    output = peers.run(work / "linetimes", "record", "--engine=copy", "--format=json", "-o",
                       "/dev/null", f"{program}:{run.function}", "--",
                       program, run.function, "50000", "3", "1")
    run.probed_ns["--engine=copy"] = float(output.split()[0])
    hits["--engine=copy"] = hits["linetimes"]
    each = {name: run.added(name) / hits[name] for name in hits}
    show.table([UNIT, "added to a call", "hits", "for a hit"],
               *([name, run.added(name), hits[name], each[name]]
                 for name in hits))
    print(f"a uprobe's hit over a stamp: {each['linetimes'] / each['--engine=copy']:.1f}")
    if has_stap(run.function):
        target("a uprobe's hit: linetimes.stp over linetimes",
               each["linetimes.stp"] / each["linetimes"], at_least=2)


def subject_truth():
    """The unprobed times of the subject and, by number, of its lines."""
    rows = map(str.split, (SUBJECT / "truth").read_text().splitlines())
    truth = {statement: int(ps) / 1000 for statement, ps in rows}
    source = pathlib.Path(__file__).with_name("lt_subject.c").read_text()
    lines = {number: truth[text.strip("\t;")]
             for number, text in enumerate(source.splitlines(), 1)
             if text.startswith("\tline_")}
    return truth["subject()"], lines


def subject_times(engine, plan, optimised):
    """The corrected time that each line adds to a call."""
    with peers.optimisation(optimised), engine(work, plan) as session:
        (SUBJECT / "run").write_text("1000" if COUNTING else "100000")
    function = peers.measured_function(session)
    return {line["line"]: line.get("total_ns", 0) / function["calls"]
            for line in function["lines"]}


def subject_errors(engine):
    """For each way of probing, the true and the corrected times: of the call, then its lines."""
    with peers.module(work / "lt_subject.ko"):
        whole, lines = subject_truth()
        runs = {"default": subject_times(engine, "subject", 1),
                "traps only": subject_times(engine, "subject", 0),
                "--sparse": subject_times(engine, "subject-sparse", 1),
                "both": subject_times(engine, "subject-sparse", 0)}
    show.table([UNIT, "unprobed", *runs],
               *([f"line {line}", ns, *(run[line] for run in runs.values())]
                 for line, ns in lines.items()),
               ["all lines", whole,
                *(sum(run.values()) for run in runs.values())])
    return {name: [(whole, sum(run.values())),
                   *((ns, run[line]) for line, ns in lines.items())]
            for name, run in runs.items()}


def worst(errors, slack_ns, share):
    """The error of the line that comes nearest to its bound, and that bound."""
    return max(((abs(got - ns), max(slack_ns, ns * share))
                for ns, got in errors[1:]),
               key=lambda pair: pair[0] / pair[1])


def part_accuracy():
    """corrected times against the same code without probes"""
    for name, errors in subject_errors(peers.linetimes).items():
        whole, total = errors[0]
        target(f"{name}: error of the sum, %", abs(total / whole - 1) * 100,
               at_most=3, goal=0.5)
        error, allowed = worst(errors, 20, 0.03)
        target(f"{name}: error of the worst line, instructions", error,
               at_most=allowed, goal=5)


def copied_ns(function, *options, shape=None):
    with peers.copies(work, function, options) as session:
        ns = call_ns(function, shape=shape)
    if not peers.measured_function(session)["probes"].get("stamp"):
        raise peers.Failure(f"{function} was not copied")
    return ns


def arming_s(peer):
    with peers.loaded(work), peer as session:
        return session.arm_s


def part_stamps():
    """the copy engine in the kernel: cost, sampling, accuracy and the time to arm"""
    runs = [Comparison(function) for function in functions()]
    for run in runs:
        run.probed_ns["--engine=copy"] = copied_ns(run.function)
        if run.function in KERNEL_FUNCTIONS and has_stap(run.function):
            run.measure("linetimes.stp", peers.stap(work, run.function))
        run.bare_ns = min(run.bare_ns, call_ns(run.function))
    show_added(runs)
    for run in runs:
        if run.added("linetimes.stp"):
            target(f"{run.function}: linetimes.stp over the copy",
                   run.added("linetimes.stp") / run.added("--engine=copy"),
                   at_least=100, goal=140)

    # One long round has the timed calls, and the ticks, in their true proportion.
    many = 200000, 1
    target("a call that is not sampled",
           copied_ns("vfs_read", "--sample=1000") - call_ns("vfs_read"), at_most=5)
    target("vfs_read on average, at 1 in 100",
           copied_ns("vfs_read", "--sample=100", shape=many) - call_ns("vfs_read", shape=many),
           at_most=20, goal=10)

    with peers.module(work / "lt_subject.ko"):
        whole, lines = subject_truth()
        got = subject_times(peers.copies, "subject", 1)
    show.table([UNIT, "unprobed", "copied"],
               *([f"line {line}", ns, got[line]] for line, ns in lines.items()))
    error, allowed = worst([None, *((ns, got[line]) for line, ns in lines.items())], 8, 0.01)
    target("error of the worst line, instructions", error, at_most=allowed, goal=2)

    if nfs:
        kprobes, copy = (arming_s(peer(work, "nfsd4_open"))
                         for peer in (peers.linetimes, peers.copies))
        show.table(["arming nfsd4_open", "ms"], ["kprobes", kprobes * 1000], ["copy", copy * 1000])
        target("arming: kprobes over the copy", kprobes / copy, at_least=20, goal=100)


def corrected_ns(function, plan):
    with peers.linetimes(work, plan) as session:
        call_ns(function, shape=(5000, 1))
    measured = peers.measured_function(session)
    lines_ns = sum(line.get("total_ns", 0) for line in measured["lines"])
    return (lines_ns or measured["total_ns"]) / measured["calls"]


def part_short():
    """the sum of a real function's short lines against its whole call"""
    function = "do_unlinkat"
    whole = corrected_ns(function, f"{function}-whole")
    sums = {name: corrected_ns(function, function + suffix)
            for name, suffix in MODES.items()}
    show.table([function, UNIT, "difference, %"],
               ["linetimes --lines none", whole, None],
               *([name, ns, (ns / whole - 1) * 100]
                 for name, ns in sums.items()))


def stap_report(peer, function):
    with peer as session:
        call_ns(function, shape=(100, 1))
    return session.output


def regions(report):
    return set(re.findall(REGION, report))


def skeleton(report):
    """The report without what depends on the choice of probes, or on time."""
    lines = []
    for line in report.splitlines():
        row = re.fullmatch(rf"({REGION}) +(\d+) +(\d+)", line)
        if row and line == "%-58s %10s %10s" % row.groups():
            line = "ROW"
        line = re.sub(rf"^\t{REGION} \d+$|^{REGION}$", "GRAPH", line)
        lines.append(line)
    return re.sub(r"(ROW\n|GRAPH\n)\1*", r"\1", "\n".join([*lines, ""]))


def part_layout():
    """--format=stap against the real script's report"""
    function = "do_unlinkat"
    if not has_stap(function):
        return
    theirs = stap_report(peers.stap(work, function), function)
    ours = stap_report(peers.linetimes(work, function, "stap"), function)
    show.check("the same headings, columns and call count",
               skeleton(ours) == skeleton(theirs))
    our_regions, their_regions = regions(ours), regions(theirs)
    common = our_regions & their_regions
    print(f"regions: {len(common)} in both reports; only ours:",
          *sorted(our_regions - common), "\nonly the script's:",
          *sorted(their_regions - common))
    show.check("the return is spelled alike",
               any(region.endswith(".return") for region in common))
    # Of lines that share an address, it names the first and we the last.
    show.check("most of our regions are the script's too",
               len(common) > len(our_regions) / 2)


PARTS = {name.removeprefix("part_"): part for name, part in globals().items()
         if name.startswith("part_")}


def main(directory, nfs_directory, *parts):
    global work, nfs

    work, nfs = pathlib.Path(directory), nfs_directory
    with peers.optimisation(1):
        for name in parts:
            show.heading(f"{name}, {os.uname().release}: {PARTS[name].__doc__}")
            try:
                PARTS[name]()
            except (OSError, peers.Failure,
                    subprocess.CalledProcessError) as error:
                show.check(f"{name}: {error}", False)
    return bool(show.missed)


if __name__ == "__main__":
    if not GUEST:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
