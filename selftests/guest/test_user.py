#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Lines of user programs: processes, filters, debug files and containers."""

import os
import re
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
import programs
from ktap import check, eq
from programs import (MAIN, OTHER, Server, check_branches, check_left, code_of,
                      targets)

SERVER = MAIN / "server"
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


def test_threads_fork_and_exec():
    profile = programs.record(
        *targets(SERVER, "branches", "split", "replace"),
        command=[SERVER, *"threads 1 forks 3 execs 1".split()])
    check_branches(profile.function("branches"), 200 + 3 + 4, 50 + 1)
    profile.function("split").check_calls(3)
    profile.function("split").check_straight()
    check_left(profile.function("replace"), 1, 1, "replace_exec")


def test_running_later_and_killed_processes():
    with Server(SERVER) as early:
        with guest.session(*targets(SERVER, "branches", "parks")):
            early.ask("branches 4")
            with Server(SERVER) as late:
                late.ask("branches 8")
                late.ask("parks 1")
                parks = guest.report().function("parks")
                parks.check_calls(0, in_flight=1)
                eq(parks["oldest"][0]["pid"], late.pid, "the process that hangs")
        early.ask("branches 4")
    profile = guest.report()
    check_branches(profile.function("branches"), 12, 3)
    profile.function("parks").check_calls(1, unwound=1)


def test_filters():
    named = shutil.copytree(MAIN, ktap.scratch() / "copy") / "picked"
    os.link(named.with_name("server"), named)
    with Server(named) as picked, Server(named.with_name("server")) as other:
        for options in ("-p", picked.pid), ("--comm", "picked"):
            with guest.session(*options, f"{named}:branches"):
                picked.ask("branches 4")
                other.ask("branches 8")
            branches, = guest.report().functions
            # With -p, other processes need not even be probed.
            check_branches(branches, 4, 1, filtered=8 if "--comm" in options
                           else branches["filtered"] and 8)


def test_children_of_a_picked_process_lose_the_probes():
    with Server(SERVER) as picked:
        with guest.session("-p", picked.pid, f"{SERVER}:branches"):
            picked.ask("forks 3")
    guest.report().function("branches").check_calls(0, filtered=0)


def test_probes_do_not_change_the_plan():
    target = f"{SERVER}:branches"
    before = ktap.tool("plan", target).stdout
    with guest.session(target):
        eq(ktap.tool("plan", target).stdout, before, "the plan")


def test_tool_killed_while_arming_leaves_no_breakpoint():
    with Server(SERVER) as server:
        before = code_of(server.pid)
        with subprocess.Popen([ktap.TOOL, "record", *guest.OPTIONS, "-d", "60",
                               *["-p", str(server.pid)] * guest.BPF,
                               f"{SERVER}:branches"], stderr=subprocess.DEVNULL) as tool:
            while code_of(server.pid) == before:
                eq(tool.poll(), None, "the tool's status")
            tool.kill()
        check(code_of(server.pid) == before, "breakpoints were left")


def test_overload_guard_disarms_a_program():
    with Server(SERVER) as server:
        before = code_of(server.pid)
        ktap.tool("start", "--max-overhead", "5", f"{SERVER}:branches")
        print("branches", 10**12, file=server.stdin)
        guest.wait_until(lambda: not guest.probes(), "disarming")
        eq(guest.report()["overload"]["limit_percent"], 5, "the limit")
        check(code_of(server.pid) == before, "breakpoints were left")


def test_program_cannot_be_overwritten_under_its_probes():
    server = shutil.copytree(MAIN, ktap.scratch() / "copy") / "server"
    with guest.session(f"{server}:branches"):
        ktap.contains(ktap.run("cp", OTHER / "server", server, status=1).stderr, "busy")
    with server.open("ab"):
        guest.refused("start", f"{server}:branches", words=["open for writing"])
    ktap.run(server, "branches", 1)


def test_long_nop_gets_no_probe():
    nop = "0f1f44005a"
    plan = ktap.tool("plan", "--no-slide", f"{SERVER}:pads").stdout
    check(nop not in plan, f"a site is on the NOP:\n{plan}")
    start = int(re.search(r"file_offset=(\w+)", plan)[1], 0)
    path = ktap.scratch() / "plan"
    path.write_text(guest.with_site(
        plan, SERVER.read_bytes().index(bytes.fromhex(nop)) - start, nop))
    pads, = programs.record("--plan", path, command=[SERVER, "pads", 2]).functions
    pads.check_calls(2)
    eq(pads["probes"]["refused"], 1, "addresses that were refused")


def test_tail_call_beside_its_caller():
    """Both have a probe where the callee returns to."""
    for names in ("tail", "tail_calls"), ("tail_calls", "tail"):
        tail = programs.record("--no-slide", *targets(SERVER, *names),
                               command=[SERVER, "tail_calls", 2]).function("tail")
        tail.check_calls(2)
        check(tail["total_ns"] > 40e6, f"the nap is missing: {tail}")


def test_time_of_day_of_calls_that_were_left():
    """Such a call is noticed only when the next begins, 30 ms later."""
    over, = programs.record(f"{SERVER}:jumped_over",
                            command=[SERVER, "jumps", 5]).functions
    starts = sorted(call["start_ns"] for call in over["slowest"])
    eq(len(starts), 5, "calls")
    check(all(b - a > 29e6 for a, b in zip(starts, starts[1:])), f"{starts}")


def test_waits_histograms_and_slowest_calls():
    profile = programs.record(f"{SERVER}:naps", command=[SERVER, "naps", 12])
    naps, = profile.functions
    naps.check_calls(12)
    always = naps.row("naps_always")
    check(always["total_ns"] >= always["sleep_ns"] >= 12 * 8e6, f"{always}")
    eq(naps.row("naps_work")["sleep_ns"], 0, "sleep in a line that only works")
    eq(sum(bucket["count"] for bucket in always["histogram"]), 12, "histogram")
    check(8.8e6 <= always["p50_ns"] < 400e6, f"{always}")
    slowest = naps["slowest"][0]
    eq((len(naps["slowest"]), slowest["comm"]), (10, "server"))
    eq(max(slowest["lines"], key=lambda line: line["total_ns"])["id"],
       naps.row("naps_once")["id"], "the slowest call's slowest line")
    check(slowest["stack"][0].startswith("serve+"), f"the caller in {slowest}")


def test_slower_than():
    naps, = programs.record("--slower-than", "390ms", f"{SERVER}:naps",
                            command=[SERVER, "naps", 5]).functions
    naps.check_calls(1, filtered=4)
    naps.check_hits(naps_always=1, naps_once=1)


def test_kernel_and_user_targets_together():
    profile = programs.record("--own", f"{SERVER}:unlinks",
                              f"kernel:{guest.unlinkat()}",
                              command=[SERVER, "unlinks", 5])
    unlinks, unlinkat = profile.functions
    unlinks.check_calls(5)
    unlinkat.check_calls(5, filtered=unlinkat["filtered"])
    root, = profile["tree"]
    eq((root["name"], [(node["name"], node["calls"]) for node in root["children"]]),
       ("unlinks", [(guest.unlinkat(), 5)]), "the tree")


def test_kernel_target_within_a_user_target():
    with guest.session("--within", f"{SERVER}:unlinks",
                       f"kernel:{guest.unlinkat()}"):
        ktap.run(SERVER, "unlinks", 5)
        guest.unlink_missing_files(3)
    guest.report().function(guest.unlinkat()).check_calls(5, filtered=3)


def split_debug_file(program, root):
    """Strip the program, and keep the rest by build ID, as Debian does."""
    build_id = re.search(r"Build ID: (\w+)", ktap.run("readelf", "-n", program).stdout)[1]
    debug = root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True, exist_ok=True)
    ktap.run("objcopy", "--only-keep-debug", program, debug)
    ktap.run("strip", program)
    return debug


def test_separate_debug_file():
    server = shutil.copytree(MAIN, ktap.scratch() / "copy") / "server"
    debug = split_debug_file(server, server.parent)
    guest.refused("record", f"{server}:branches", "-d", 1, words=["debug"])
    ktap.run("objcopy", f"--add-gnu-debuglink={shutil.copy(debug, server.parent)}",
             server)
    profile = programs.record(f"{server}:branches", command=[server, "branches", 8])
    check_branches(profile.function("branches"), 8, 2)


def start_container(namesake):
    """The fixture, stripped, as the first process of an overlay root."""
    top = ktap.scratch()
    image = top / "image"
    inside = shutil.copytree(MAIN, image / namesake.relative_to("/"))
    for name in "server", "libcodec.so":
        split_debug_file(inside / name, image)
    for path in LIBC, "/lib64/ld-linux-x86-64.so.2":
        (image / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, image / path[1:])
    return Server("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", f"""
        cd {top}; mkdir upper work root
        mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work none root
        cd root; mkdir old; pivot_root . old
        LD_LIBRARY_PATH={namesake} exec {namesake}/server""")


def test_container_with_a_namesake_on_the_host_and_then_deleted():
    namesake = shutil.copytree(OTHER, ktap.scratch() / "app")
    wanted = f"{namesake}/server:branches", f"{namesake}/libcodec.so:decode"
    with start_container(namesake) as inner, Server(namesake / "server") as outer:
        pid = int(ktap.run("pgrep", "-P", inner.pid).stdout)
        for deleted in [], ["server", "libcodec.so"]:
            for name in deleted:
                os.unlink(f"/proc/{pid}/root{namesake}/{name}")
            with guest.session("-p", pid, *wanted):
                inner.ask("branches 4")
                inner.ask("decode 2")
                outer.ask("branches 8")
            branches, decode = guest.report().functions
            check_branches(branches, 4, 1)
            decode.check_calls(2)
            decode.check_hits(decode_odd=1)


def test_program_is_copied_up_during_the_session():
    work = ktap.scratch()
    shutil.copytree(MAIN, work / "lower")
    for name in "upper", "work", "merged":
        (work / name).mkdir()
    ktap.run("mount", "-t", "overlay", "overlay", work / "merged", "-o",
             f"lowerdir={work}/lower,upperdir={work}/upper,workdir={work}/work")
    try:
        with guest.session(f"{work}/merged/server:branches"):
            ktap.run(work / "merged/server", "branches", 4)
            os.chmod(work / "merged/server", 0o700)
    finally:
        ktap.run("umount", work / "merged")
    check_branches(guest.report().functions[0], 4, 1)
    # A probe that was left on the lower file would now call freed memory.
    guest.unload("linetimes")
    ktap.run(work / "lower/server", "branches", 4)


def test_refusals():
    guest.refused("record", f"{SERVER}:branchez", "-d", 1, words=["branchez"])
    guest.refused("record", f"{MAIN}/shapes:shapes::Box::grow", "-d", 1,
                  words=["grow(int)", "grow(double)"])


def test_go_is_refused():
    """The program has the sections by which Go's linker marks its output."""
    work = ktap.scratch()
    (work / "note").write_bytes(b"\4\0\0\0\4\0\0\0\4\0\0\0Go\0\0abcd")
    ktap.run("objcopy", *(f"--add-section={name}={work}/note" for name in
                          (".note.go.buildid", ".go.buildinfo", ".gopclntab")),
             SERVER, work / "go")
    guest.refused("record", f"{work}/go:branches", "-d", 1, words=["Go", "stack"])


def test_debians_libc_with_its_debug_package():
    profile = programs.record("--own", *targets(LIBC, "getaddrinfo", "malloc"),
                              command=["getent", "ahosts", *["127.0.0.1"] * 5])
    getaddrinfo, malloc = profile.functions
    getaddrinfo.check_calls(5, filtered=getaddrinfo["filtered"])
    eq(os.path.basename(getaddrinfo["file"]), "getaddrinfo.c")
    eq(getaddrinfo.row_calling("gaih_inet")["hits"], 5, "calls of gaih_inet")
    check(malloc["calls"] >= 5, f"{malloc['calls']} calls of malloc")
    for function in profile.functions:
        function.check_balance()


guest.main()
