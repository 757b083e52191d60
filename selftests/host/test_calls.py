#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Call trees from the compiler's hooks: linetimes calls and liblinetimes.so."""

import collections
import functools
import json
import os
import random
import re
import shutil
import signal
import statistics
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import check, contains, eq

SOURCES = ktap.TOP / "selftests/host/calls"
LIBRARY = ktap.BUILD / "liblinetimes.so"
WORK = ktap.scratch()
HOOKS = "-finstrument-functions"
LINKED = f"-L{ktap.BUILD} -llinetimes -Wl,-rpath,{ktap.BUILD}"
BUILDS = ["gcc -O0", "gcc -O2 -D_FORTIFY_SOURCE=2", "gcc -O3 -fno-pie -no-pie",
          "clang -O0 -fno-pie -no-pie", "clang -O2"]


@functools.cache
def build(source="scenes.c", how=BUILDS[0], hooks=HOOKS):
    compiler, *flags = how.split()
    if source.endswith(".cc"):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    program = WORK / f"program{build.cache_info().currsize}"
    ktap.run(compiler, "-g", "-pthread", SOURCES / source, "-o", program,
             *flags, *hooks.split())
    return program


def paths(nodes, above=""):
    for node in nodes:
        path = above + node["name"]
        yield path, node
        yield from paths(node["children"], path + "/")


class Profile(dict):
    def __init__(self, text):
        super().__init__(json.loads(text))
        self.functions = {entry["name"]: entry for entry in self["functions"]}
        self.notes = "\n".join(self.get("warnings", []))
        for path, node in paths(self.get("tree", [])):
            eq(node["total_ns"], node["self_ns"] +
               sum(child["total_ns"] for child in node["children"]),
               f"total of {path}")

    def counts(self, under="", pid=None):
        """Calls by path, for the paths below one."""
        counts = collections.Counter()
        for path, node in paths(self["tree"]):
            if path.startswith(under) and pid in (None, node["pid"]):
                counts[path[len(under):]] += node["calls"]
        return dict(counts)

    def column(self, key, *names):
        return [self.functions[name][key] for name in names]


def calls(program, *args, options=(), **how):
    saved = WORK / "profile.json"
    done = ktap.tool("calls", "-o", saved, *options, "--", program, *args, **how)
    profile = Profile(saved.read_text())
    saved.unlink()
    profile.output = done.stdout
    return profile


def check_scene(source, scene, want, builds=BUILDS, **unwound):
    for how in builds:
        program = build(source, how)
        profile = calls(program, scene)
        eq(profile.counts(f"main/{scene}/"), want, how)
        eq(profile.column("unwound", *unwound), [*unwound.values()], how)
        check(profile.output.startswith(ktap.run(program, scene).stdout),
              f"{how}: the output changed:\n{profile.output}")
        eq(profile.notes, "", "warnings")


def preloaded(*argv, status=0, **variables):
    """Run without the tool, in a new directory; return the files left there."""
    directory = ktap.scratch()
    done = ktap.run(*argv, cwd=directory, status=status, env={
        **os.environ, "LD_PRELOAD": str(LIBRARY), **variables})
    return sorted(directory.iterdir()), done


def report(path):
    return Profile(ktap.tool("report", "--format=json", path).stdout)


def test_static_functions_have_names_files_and_counts():
    for how in BUILDS:
        profile = calls(build("scenes.c", how), "plain")
        check(profile.output.startswith("55 1\n"), "the result and errno")
        eq({name: entry["calls"] for name, entry in profile.functions.items()},
           {"main": 1, "plain": 1, "repeat": 1, "f": 4, "fib": 177}, how)
        eq(profile.counts()["main/plain/repeat/f"], 3, how)
        eq({os.path.basename(entry["file"]) for entry in profile["functions"]},
           {"scenes.c"}, how)
        fib = profile.functions["fib"]
        eq(fib["total_ns"] - fib["recursive_ns"],
           dict(paths(profile["tree"]))["main/plain/fib"]["total_ns"], how)


def test_times():
    before = time.time_ns()
    profile = calls(build(), "naps", options=["--trace"])
    after = time.time_ns()
    nap, naps = profile.functions["nap"], profile.functions["naps"]
    for got, least_ms in ((nap["total_ns"], 80), (nap["max_ns"], 60),
                          (naps["self_ns"], 30), (naps["total_ns"], 110)):
        check(least_ms * 0.99e6 < got < after - before, f"{got}, {least_ms} ms")
    check(nap["max_ns"] < nap["total_ns"] - 19e6, "the maximum is of one call")
    trace = profile["trace"]
    eq([(call["name"], call["depth"]) for call in trace],
       [("main", 1), ("naps", 2), ("nap", 3), ("nap", 3)])
    moments = [before, trace[1]["start_ns"], trace[2]["start_ns"],
               trace[2]["end_ns"], trace[3]["start_ns"], trace[3]["end_ns"],
               trace[0]["end_ns"], after]
    eq(moments, sorted(moments), "order of the times of day")
    ktap.near(trace[1]["self_ns"], naps["self_ns"], slack=10)


def test_the_hooks_cost_is_taken_off():
    """Nearly all of this run is hooks. The best of several ignores load."""
    runs = (calls(build("scenes.c", BUILDS[1]), "tiny", 24) for _ in range(30))
    check(any(run.functions["main"]["total_ns"] < run["duration_ns"] / 3
              for run in runs), "the hooks are in the times")


def test_no_more_than_the_hooks_cost_is_taken_off():
    runs = [calls(build("scenes.c", BUILDS[1]), "busy") for _ in range(15)]
    hooked, bare = (statistics.median_low(run.functions[name]["total_ns"] for run in runs)
                    for name in ("with_hooks", "without_hooks"))
    ktap.note(f"{hooked} ns with hooks, {bare} without")
    check(hooked > bare * 0.6, "the work has been taken off too")


def test_time_above_32_bits():
    nap = calls(build(), "long_nap").functions["nap"]
    check(4.35e9 < nap["max_ns"] == nap["total_ns"] < 8e9, nap)


def test_reports():
    def text(*options):
        return ktap.tool("calls", *options, "--", build(), "naps").stdout

    check(re.search(r"\n +2 .* ms +nap\n", text()), text())
    check(not re.search(r" nap\n", text("--depth", 2)), "--depth")
    ktap.lacks(text("--min-time", "1000 s"), "naps  (")
    contains(text("--trace"), "depth  start")
    contains(text("--trace=log"), "    -> nap  (scenes.c)")


def test_chrome_implies_a_trace():
    done = ktap.tool("calls", "--format=chrome", "--", build(), "naps")
    events = json.loads(done.stdout)["traceEvents"]
    eq([event["name"] for event in events if event["ph"] == "X"],
       ["main", "naps", "nap", "nap"])


def test_traced_calls_nest():
    """Perfetto drops or moves a call that starts in another and outlasts it."""
    for program, scene in ((build("throws.cc", "clang -O2"), "inlined_throws"),
                           (build("scenes.c", BUILDS[1]), "storm_of_jumps")):
        above = []
        for call in calls(program, scene, options=[
                "--trace", "--max-trace", 50000])["trace"]:
            while above and above[-1]["depth"] >= call["depth"]:
                earlier = above.pop()
                check(earlier["end_ns"] <= call["start_ns"], f"{earlier} {call}")
            check(not above or call["end_ns"] <= above[-1]["end_ns"], call)
            above.append(call)


def test_longjmp():
    check_scene("scenes.c", "jumps",
                {"inlined_dive": 3, "inlined_dive/dive": 3,
                 "inlined_dive/dive/dive": 3, "inlined_dive/dive/dive/dive": 3,
                 "roomy": 3, "inlined_jump": 3, "f": 3},
                dive=9, inlined_jump=3, jumps=0)


THROWS = {"middle": 3, "middle/thrower": 3, "middle/Guard::~Guard": 3,
          "after": 3}


def test_throw():
    check_scene("throws.cc", "throws", THROWS, throws=0)
    profile = calls(build("throws.cc", "clang -O2"), "throws")
    eq(profile.column("unwound", "thrower", "middle"), [3, 3])


def test_throw_with_a_static_runtime():
    check_scene("throws.cc", "throws", THROWS, ["clang -O2 -static-libstdc++"])


def test_throw_among_inlined_calls():
    check_scene("throws.cc", "inlined_throws",
                {"inlined_thrower": 3, "after": 4, "inlined_catcher": 3,
                 "inlined_catcher/inlined_thrower": 3,
                 "inlined_catcher/after": 3}, inlined_catcher=0)


def test_throw_in_a_plugin_of_a_c_program():
    for link in "", LINKED:
        plugin = build("throws.cc", f"clang -O2 -shared -fPIC {link}")
        eq(calls(build(), "plugins", plugin).counts("main/plugins/run/throws/"),
           THROWS)


def test_a_catch_keeps_dlerror():
    contains(calls(build("throws.cc"), "load_fails").output, "/no/such.so: ")


def test_cxx_names():
    check_scene("throws.cc", "names",
                {"shapes::Box::grow(int)": 2, "shapes::Box::grow(double)": 1,
                 "shapes::Box::shrink": 1, "shapes::twice<int>": 1})


def test_lambda_has_a_file_and_a_line():
    for how in "gcc -O0", "clang -O2":
        functions = calls(build("throws.cc", how), "lambda").functions
        inner, = (entry for name, entry in functions.items() if "operator" in name)
        eq((inner.get("file"), inner.get("line")),
           (functions["lambda"]["file"], functions["lambda"]["line"] + 2), how)


def test_xl_hooks():
    for how in "gcc -O0", "clang -O2", "gcc -O2 -static-libstdc++":
        profile = calls(build("xl.cc", how, LINKED))
        eq(profile.counts(),
           {"main": 1, "main/recurse": 6, "main/recurse/recurse": 3,
            "main/recurse/recurse/thrower": 3, "main/recurse/leaf": 3,
            "main/recurse/thrower": 3, "main/leaf": 3}, how)
        eq(profile.column("unwound", "thrower", "recurse"), [6, 6], how)
        eq(profile.column("file", "leaf"), ["xl.cc"])


def test_fork():
    for how, raw in [(how, []) for how in BUILDS] + [(BUILDS[0], ["raw"])]:
        profile = calls(build("scenes.c", how), "forks", *raw)
        pids = dict(re.findall(r"^(parent|child) (\d+)", profile.output, re.M))
        for who, outer, inner in ("parent", 1, 3), ("child", 0, 2):
            eq(profile.counts(pid=int(pids[who])),
               {"main": outer, "main/forks": outer, "main/forks/repeat": 1,
                "main/forks/repeat/f": inner}, f"{how}: {who}")
        eq(profile.column("calls", "f", "main"), [5, 1])


def test_fork_while_the_loader_is_busy():
    eq(calls(build(), "forks_in_loader").column("calls", "f"), [1])


def test_exec():
    profile = calls("sh", "-c", f"{build()} execs {build()} plain")
    eq(profile.column("calls", "main", "execs", "f"), [2, 1, 6])
    eq(profile.column("unwound", "main", "execs"), [1, 1])
    profile = calls(build(), "execs", "sleep", 0.3)
    check(profile.functions["main"]["total_ns"] < profile["duration_ns"] - 29e7,
          "the next program's time went to this one")
    eq(len(calls(build(), "spawns")["tree"]), 1, "trees")


def test_threads_share_room_and_may_exit():
    for how in BUILDS:
        profile = calls(build("scenes.c", how), "threads",
                        options=["--max-paths", 40])
        eq(profile.counts("worker"), {"": 400, "/repeat": 400,
                                      "/repeat/f": 400000, "/leave_thread": 200})
        eq(profile.column("unwound", "worker", "f"), [200, 0], how)


def test_signals_inside_hooks():
    for how in BUILDS[1], BUILDS[3]:
        profile = calls(build("scenes.c", how), "storm")
        loops, signals = map(int, profile.output.split()[:2])
        eq(profile.column("calls", "f", "handler"), [loops + signals, signals])
        eq(profile.counts()["main/storm/f"], loops, how)
        eq(profile.column("unwound", "f", "storm"), [0, 0], how)
        profile = calls(build("scenes.c", how), "storm_of_jumps")
        eq(profile.counts().get("main/storm_of_jumps/roomy"), 1, how)


def test_signal_stack():
    check_scene("scenes.c", "signal_stack",
                {"raiser": 2, "raiser/handler": 1, "raiser/handler/f": 1,
                 "raiser/roomy": 1, "raiser/jumping_handler": 1, "f": 1},
                raiser=1)


def test_coroutines_are_counted():
    eq(calls(build(), "coroutines").column("calls", "coroutine", "yield", "f"),
       [1, 10, 11])


def test_any_death():
    for how, status in (("exit", 3), ("_exit", 4), (int(signal.SIGSEGV), 139),
                        (int(signal.SIGKILL), 137)):
        profile = calls(build(), "dies", how, status=status, cwd=WORK,
                        options=["--trace"])
        eq(profile.column("calls", "dies", "f"), [1, 5], how)
        eq(profile.column("unwound", "main", "dies", "f"), [1, 1, 0], how)
        check(profile.functions["dies"]["self_ns"] > 19e6, "the last nap")
        eq(len(profile["trace"]), 8, "calls in the trace")


def test_a_fatal_signal_is_named():
    def said(how):
        return ktap.tool("calls", build(), "dies", how, status=None,
                         cwd=WORK).stderr

    contains(said(int(signal.SIGSEGV)), "Segmentation fault")
    eq(said("exit"), "")


def test_a_process_that_outlives_the_command():
    reading, writing = os.pipe()
    try:
        profile = calls(build(), "lingers", stdin=reading)
    finally:
        os.close(reading)
        os.close(writing)
    contains(profile.notes, "still running")
    eq(profile.column("calls", "f"), [1])


def test_dlclose_and_another_library_at_its_address():
    one, two = (build("plugin.c", f"gcc -shared -fPIC -DNAME={name}")
                for name in ("one", "two"))
    profile = calls(build(), "plugins", *[f"./{one.name}", two] * 20, one,
                    cwd=WORK, options=["--max-paths", 20])
    check(len(set(profile.output.split()[:41])) < 3, "no address was reused")
    eq(profile.counts("main/plugins/"), {"run": 41, "run/one": 21, "run/two": 20})


def test_a_relative_library_after_chdir():
    plugin = build("plugin.c", "gcc -shared -fPIC -DNAME=one")
    profile = calls("env", "-C", WORK, build(), "moves", f"./{plugin.name}")
    eq(profile.counts("main/moves/"), {"run": 1, "run/one": 1})


def test_a_program_started_through_the_loader():
    profile = calls("/lib64/ld-linux-x86-64.so.2", build(), "plain")
    eq(profile.notes, "", "warnings")
    eq(profile.column("calls", "fib"), [177])


def test_hooks_that_the_loader_calls():
    eq(calls(build("ifunc.c")).counts("main/"), {"run": 1, "run/chosen": 1})
    library = build("ifunc.c", "gcc -shared -fPIC")
    program = build("scenes.c", f"gcc -Wl,--no-as-needed {library}")
    eq(calls(program, "plain").column("calls", "fib"), [177])
    eq(calls(build(), "plugins", library).counts("main/plugins/"),
       {"choose": 1, "run": 1, "run/chosen": 1})


def test_a_program_with_its_own_libc_functions():
    counts = calls(build("allocator.c", "gcc -fno-builtin")).counts()
    eq(counts, {"main": 1, "main/malloc": 1})


def test_limits_are_reported():
    profile = calls(build(), "plain", options=["--max-paths", 7])
    eq(profile.column("calls", "f", "fib"), [4, 3])
    contains(profile.notes, "174 calls did not fit")
    contains(profile.notes, "--max-paths")
    eq(profile.column("unwound", "main", "fib"), [0, 0])
    profile = calls(build(), "plain", options=["--trace", "--max-trace", 100])
    eq((len(profile["trace"]), profile.functions["fib"]["calls"]), (100, 177))
    contains(profile.notes, "84 calls did not fit in the trace")
    contains(ktap.tool("calls", "--max-paths=0", "true", status=None).stderr,
             "--max-paths")


def test_a_trace_too_long_to_read_is_saved_in_part():
    # Each brace counts as a JSON object, and that limit is quick to reach.
    file, count = "{" * 4000, 1100
    source, saved = WORK / "long.c", WORK / "long.json"
    source.write_text(f'#line 1 "{file}"\nvoid f(void) {{}}\nint main(void) '
                      f"{{ for (int i = 0; i < {count}; i++) f(); }}\n")
    done = ktap.tool("calls", "--trace", "--format=folded", "-o", saved,
                     build(str(source)))
    text = ktap.tool("report", saved).stdout
    contains(text, f"{count:,}")
    kept = saved.read_bytes().count(b'"depth"')
    check(count * 0.8 < kept < count, f"{kept} calls were kept")
    for said in done.stderr, " ".join(text.split()):
        contains(said, f"first {kept} of {count + 1} calls")


def test_deep_recursion():
    text = ktap.tool("calls", "--depth=3", build(), "deep", 100000).stdout
    check(re.search(r"100,001 .* descend", text), text)


def test_preloaded_by_the_user():
    (file,), done = preloaded("sh", "-c", f"{build()} plain; true",
                              LINETIMES_TRACE="1")
    eq((done.stdout, done.stderr), ("55 1\n", ""))
    check(re.fullmatch(r"linetimes\.\d+\.calls", file.name), file.name)
    profile = report(file)
    eq((profile.functions["fib"]["calls"], len(profile["trace"])), (177, 184))
    files, _ = preloaded(build(), "forks", LINETIMES_OUTPUT="out")
    eq([report(file).functions["f"]["calls"] for file in files], [3, 2])
    (file,), _ = preloaded(build(), "dies", "_exit", status=4)
    eq(report(file).column("calls", "f"), [5])
    _, done = preloaded(build(), "plain", LINETIMES_OUTPUT="no/such",
                        LINETIMES_MAX_PATHS="many")
    contains(done.stderr, "no/such: No such file")
    contains(done.stderr, "LINETIMES_MAX_PATHS: not a number")


def test_saving_while_a_thread_goes_on():
    (file,), _ = preloaded(build(), "abandons", LINETIMES_MAX_PATHS="50000")
    text = ktap.tool("report", "--depth=1", file).stdout
    ktap.lacks(text, "cut short")
    contains(text, "branch_right")


def test_linked_by_the_user():
    program = build("scenes.c", f"gcc {LINKED}")
    (file,), _ = preloaded(program, "plain", LD_PRELOAD="")
    eq(report(file).column("calls", "fib"), [177])


def test_the_library_needs_libc_alone():
    needed = re.findall(r"NEEDED.*\[(.*)\]", ktap.run("readelf", "-d", LIBRARY).stdout)
    eq([name for name in needed if not name.startswith("ld-")], ["libc.so.6"])


def test_the_users_preload_and_descriptors_are_kept():
    script = f"echo $LD_PRELOAD; ls /proc/self/fd; {build()} plain"
    environment = {**os.environ, "LD_PRELOAD": "libm.so.6"}
    contains(calls("sh", "-c", script, env=environment).output,
             ":" + ktap.run("sh", "-c", script, env=environment).stdout)


def test_a_program_that_closes_all_its_descriptors():
    own = ktap.scratch() / "own"
    eq(calls(build(), "closes_all", own).column("calls", "f"), [9])
    eq(own.read_text(), "its own", "the program's file")
    files, _ = preloaded(build(), "closes_all", own)
    eq(sorted(report(file).functions["f"]["calls"] for file in files), [4, 5])
    eq(own.read_text(), "its own", "the program's file")


def test_installed_under_any_prefix():
    prefix = ktap.scratch() / "a b:c"
    for directory in "bin", "lib":
        (prefix / directory).mkdir(parents=True)
    command = shutil.copy(ktap.TOOL, prefix / "bin"), "calls", build(), "plain"
    contains(ktap.run(*command, status=125).stderr, "make install")
    shutil.copy(LIBRARY, prefix / "lib")
    contains(ktap.run(*command).stdout, "fib")


def test_stripped_and_rebuilt_programs():
    program = WORK / "stripped"
    ktap.run("strip", "-o", program, build())
    profile = calls(program, "plain")
    contains(profile.notes, "-g")
    check(all(name.startswith("stripped+0x") for name in profile.functions))
    (file,), _ = preloaded(program, "plain")
    ktap.run("objcopy", "--only-keep-debug", build(), WORK / "stripped.debug")
    ktap.run("objcopy", "--add-gnu-debuglink=stripped.debug", program, cwd=WORK)
    eq(report(file).column("calls", "fib"), [177])
    shutil.copy(build("scenes.c", BUILDS[1]), program)
    profile = report(file)
    contains(profile.notes, "build ID")
    check("fib" not in profile.functions, "names came from another build")


def refusal(*argv, status=125):
    done = ktap.tool("calls", "--", *argv, status=status)
    ktap.lacks(done.stdout, "Call tree")
    return done.stderr


def test_programs_that_cannot_be_measured():
    contains(refusal("true"), HOOKS)
    contains(refusal("false", status=1), HOOKS)
    contains(refusal(build("plugin.c", "gcc -static -DNAME=f -Drun=main"),
                     status=None), "statically linked")
    contains(refusal("./missing", status=127), "./missing")
    contains(refusal(SOURCES / "common.h", status=126), "common.h")
    contains(ktap.tool("calls", status=2).stderr, "command")


def test_setuid():
    if os.geteuid() or os.statvfs(WORK).f_flag & os.ST_NOSUID:
        ktap.skip("making a setuid program takes root, and no nosuid")
    program = shutil.copy(build(), WORK / "privileged")
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    contains(refusal(program, "plain"), "is setuid")


def test_a_program_that_overwrites_the_record():
    done = ktap.tool("calls", build(), "scribbles", status=137)
    contains(done.stdout + done.stderr, "overwritten")


def test_damaged_files():
    (file,), _ = preloaded(build("throws.cc", "clang -O2"), "inlined_throws",
                           LINETIMES_TRACE="1")
    good = file.read_bytes()
    file.write_bytes(good[:20])
    contains(ktap.tool("report", file, status=1).stderr, "cut short")
    file.write_bytes(good[:-200])
    contains(report(file).notes, "cut short")
    dice = random.Random(1)
    for _ in range(int(os.environ.get("LINETIMES_FUZZ", 100))):
        data = bytearray(good)
        for _ in range(dice.randrange(1, 30)):
            at = dice.randrange(8, len(data), 4)
            word = dice.choice([dice.randrange(0, len(data), 64), 2**32 - 1,
                                dice.randrange(5), dice.getrandbits(32)])
            data[at:at + 4] = word.to_bytes(4, "little")
        file.write_bytes(data)
        done = ktap.tool("report", file, status=None, timeout=20)
        check(done.returncode in (0, 1), f"{done.returncode}: {done.stderr}")


ktap.main()
