#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The command line and saved plans. Nothing here gets as far as the module."""

import os
import re
import signal
import socket
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import driver
import ktap
import profiles
from ktap import check, contains, eq, lacks

PLAN = (driver.FIXTURES / "version-1.plan").read_text()
RESULTS = (driver.FIXTURES / "results.snapshot").read_text()

# No machine has this module, so a wrongly accepted command arms nothing.
TARGET = "lt_no_such_module:f"


def refused(*args, words, status=2):
    done = ktap.tool(*args, status=status)
    contains(done.stderr, words, f"the message for {args}")
    eq(done.stdout, "", "standard output")
    return done.stderr


def targets(*args):
    return driver.run("targets", *args).stdout.splitlines()


def saved_profile():
    path = ktap.scratch() / "profile.json"
    path.write_text(driver.run("snapshot", input=RESULTS + PLAN).stdout)
    return path


def commands():
    return re.findall(r"^  (\w+)  +\w", ktap.tool("--help").stdout, re.M)


def test_version():
    eq(ktap.tool("--version").stdout,
       f"linetimes {(ktap.TOP / 'VERSION').read_text().strip()}\n")


def test_every_command_has_help_with_an_example():
    check({"record", "start", "reset", "stop", "report", "plan"} <=
          set(commands()), f"commands: {commands()}")
    for command in commands():
        text = ktap.tool(command, "--help").stdout
        eq(ktap.tool("help", command).stdout, text)
        contains(text, "Example")
        check(max(map(len, text.splitlines())) <= 80, f"too wide:\n{text}")


def test_the_manual_has_every_option():
    manual = (ktap.TOP / "Documentation/usage.md").read_text()
    for command in "record", "start", "report", "plan":
        options = ktap.tool(command, "--help").stdout.partition("Options:")[2]
        for option in re.findall(r"--[a-z-]+", options):
            contains(manual, option, "usage.md")


def test_misuse():
    refused(words="Usage")
    refused("recrod", words="'recrod' is not a command")
    refused("record", words="no target")
    refused("record", "--nonsense", TARGET, words="unknown option '--nonsense'")
    refused("record", "-Z", TARGET, words="unknown option '-Z'")
    refused("record", TARGET, "-d", words="-d needs a value")
    refused("record", "--sparse=1", TARGET, words="--sparse takes no value")
    refused("stop", "now", words="takes no argument")
    refused("report", "a", "b", words="merge")
    refused("record", "--own", TARGET, words="--own needs a command")
    refused("record", "--plan", "p", TARGET, words="takes the place of targets")
    refused("start", "--plan", "p", "--sparse", words="cannot change a saved")
    refused("record", "--plan", "p", "--drill", "1", words="needs targets")
    refused("record", "--drill=1", "--lines=none", TARGET, words="follows lines")
    refused("plan", "--within", TARGET, TARGET, words="the only target")
    refused("plan", 'module("nfsd")', words="a function must follow")
    refused("plan", *(f"{TARGET}{n}" for n in range(17)), words="limit of 16")


def test_with_a_command_every_failure_is_125_and_it_never_runs():
    mark = ktap.scratch() / "ran"
    for args, words in [(["-d", "soon", TARGET], "not a time"),
                        ([], "no target"),
                        (["-c", "true", TARGET], "two commands"),
                        (["--plan", "/no/such/plan"], "/no/such/plan")]:
        refused("record", *args, "--", "touch", mark, words=words, status=125)
    refused("record", "-d", "soon", TARGET, "-c", f"touch {mark}",
            words="not a time", status=125)
    check(not mark.exists(), "the command ran")


def test_bad_values_name_the_option_and_the_cause():
    for option, value, words in [
            ("--slower-than", "soon", "'soon' is not a time"),
            ("--slower-than", "5", "'5' needs a unit"),
            ("-d", "0", "the time must be more than 0"),
            ("-p", "nfsd", "'nfsd' is not a process ID"),
            ("-p", "4194305", "there is no process 4194305"),
            ("-p", "1 4194305", "there is no process 4194305"),
            ("-p", "1," * 65, "more than the limit of 64"),
            ("-C", "0, 99999", "there is no CPU 99999"),
            ("-C", "1-0", "'1-0' is not a CPU"),
            ("--comm", " , ", "the list is empty"),
            ("-G", "/tmp", "there is no cgroup '/tmp'"),
            ("--lines", "9-3", "the range '9-3' runs backwards"),
            ("--lines", "some", "'some' is not a number or a range"),
            ("--max-overhead", "101", "'101' is not a whole percentage"),
            ("--maxactive", "0", "'0' is not a whole number from 1"),
            ("--drill", "16", "'16' is not a whole number from 0 to 15"),
            ("-s", "/no/such/tree", "/no/such/tree: No such file"),
            ("--format", "pdf", ""),
            ("-o", "", "the value is empty")]:
        refused("record", option, value, TARGET, words=f"{option}: {words}")


def test_messages_carry_no_escape_sequence():
    lacks(refused("\033[2J\x9b", words="not a command"), "\033")


def test_times_as_people_type_them():
    for text, ns in [("1ms", 10**6), ("1.5 s", 15 * 10**8), ("500us", 500000),
                     (" 500 \u00b5s\r\n", 500000), ("2MS", 2 * 10**6), ("0", 0),
                     (".25 sec", 25 * 10**7), ("3ns", 3), ("1.1us", 1100),
                     ("2 minutes", 120 * 10**9), ("1h", 3600 * 10**9)]:
        eq(int(driver.run("time", text).stdout), ns, text)
    eq(int(driver.run("seconds", "0.5").stdout), 5 * 10**8)
    for text in "", "ms", "-1ms", "1,5s", "nan", "0x10s", "1.2.3s", "9" * 30:
        driver.run("seconds", text, status=1)


def test_time_without_quotes():
    path = saved_profile()
    text = ktap.tool("report", "--min-time", "11", "us", path).stdout
    eq(text, ktap.tool("report", "--min-time=11us", path).stdout)
    check(text != ktap.tool("report", path).stdout, "it thinned nothing")
    ktap.tool("report", "--min-time", "0", "us", path)
    refused("record", "-d", "500", "ms", words="no target")
    refused("record", "-d", "500", TARGET, "--plan=p", words=f"'{TARGET}' is given")


def test_optional_value_without_its_equals_sign():
    path = profiles.save(profiles.with_trace())
    log = ktap.tool("report", "--trace=log", path).stdout
    eq(ktap.tool("report", "--trace", "log", path).stdout, log)
    check(ktap.tool("report", "--trace", path).stdout != log, "it is a log")


def test_trace_of_a_profile_that_has_none():
    contains(ktap.tool("report", "--trace", saved_profile()).stderr, "no trace")


def test_targets():
    eq(targets("a", " m:b@x.c ", "a"), ["a", "m:b@x.c"])
    eq(targets("a, b,"), ["a", "b"])
    eq(targets("./p:f(int, char)"), ["./p:f(int, char)"])
    for name in "./p:f(char*)", "./p:n::operator*", "./a*b:f":
        eq(targets(name), [name])
    eq(targets("kernel", "vfs_*"), ["kernel:vfs_*"])
    eq(targets("--", "-a"), ["-a"])
    eq(targets("a", "--no_slide", "--lines", " 3 - 9"), ["a no-slide 3-9"])
    eq(targets("--lines=None", "a"), ["a no-lines"])


def test_within_needs_no_lines_unless_it_is_a_target():
    eq(targets("--sparse", "--within", "s", "a"), ["a sparse", "s no-lines scope"])
    eq(targets("--within", "s", "s", "a"), ["s scope", "a"])


def test_arguments_of_the_systemtap_script():
    eq(targets("kernel", "vfs_read"), ["kernel:vfs_read"])
    for where in 'module("nfsd")', "module(nfsd)", ' module( "nfsd" )':
        eq(targets(where, "nfsd4_open"), ["nfsd:nfsd4_open"])
    eq(targets('process("/bin/my prog")', "main"), ["/bin/my prog:main"])
    eq(driver.run("targets", 'process("sh")', "main",
                  env={"PATH": "/none:/bin"}).stdout, "/bin/sh:main\n")


def test_version_1_plan_reads_the_same_however_it_was_saved():
    def read(plan):
        return driver.run("snapshot", input=RESULTS + plan).stdout

    contains(read(PLAN), "demo_lock")
    for variant in (PLAN.replace("\n", "\r\n"), "\ufeff" + PLAN, PLAN.rstrip(),
                    PLAN.replace("\n", "\n\n\t  "), PLAN + "\n# the end\n",
                    PLAN.replace("line=12", "line=12   later_key=1")):
        eq(read(variant), read(PLAN))


def test_bad_plans():
    head = PLAN[:PLAN.index("function")]
    first = PLAN[len(head):PLAN.index("function name=parse")]
    path = ktap.scratch() / "bad.plan"
    for text, words in [
            ("", "not a plan"), ('{"version": 1}', "not a plan"),
            ("\x7fELF\0", "not a plan"),
            (PLAN.replace("version=1", "version=2"), "needs a newer linetimes"),
            (PLAN[:-4], "truncated"), (PLAN[:len(PLAN) // 2], "truncated"),
            (PLAN + PLAN, "text after 'end'"),
            (PLAN.replace("site id=1 row=2", "site id=1 row=9"), "row=9"),
            (PLAN.replace("offset=0x21", "offset=64"), "outside demo"),
            (PLAN.replace("%20", "%00"), "escape"),
            (head + first * 17 + "end\n", "more than 16 functions"),
            (PLAN.replace("function ", "function arch=aarch64 "),
             "aarch64"),
            (head + "function name=f object=m\n" +
             "".join(f"row id={n}\n" for n in range(4097)), "more than 4096"),
            (head + "#" * (17 << 20), "limit of 16 MiB")]:
        path.write_text(text)
        contains(refused("start", "--plan", path, words=words, status=1),
                 str(path))


def signalled_while_reading_the_plan(command, sig, disposition):
    with subprocess.Popen([ktap.TOOL, command, "--plan", "-"], text=True,
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(sig, disposition)
                          ) as tool:
        # More than a pipe holds, so this returns once the tool is reading.
        tool.stdin.write("#" * (2 << 20))
        tool.stdin.flush()
        tool.send_signal(sig)
        return tool.communicate(timeout=60)[1], tool.returncode


def test_signal_before_measuring_says_that_nothing_was_measured():
    for command in "record", "start":
        for sig in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            message, status = signalled_while_reading_the_plan(
                command, sig, signal.SIG_DFL)
            contains(message, "nothing was measured")
            eq(status, -sig, "the status")


def test_nohup_holds_before_measuring():
    message, _ = signalled_while_reading_the_plan("record", signal.SIGHUP,
                                                  signal.SIG_IGN)
    contains(message, "not a plan")


def test_output_is_checked_before_anything_else():
    for path in "/no/such/dir/p.json", "/tmp":
        refused("record", "-o", path, TARGET, words=path, status=1)


def test_output_is_not_taken_for_the_report():
    path, page = saved_profile(), ktap.scratch() / "page.html"
    for name in page, "-":
        refused("report", "--format=html", "-o", name, path, words="redirect")
    check(not page.exists(), "the page was written")
    ktap.tool("report", "--format=html", "-o", page.with_suffix(".json"), path)


def test_output_that_is_standard_output():
    path = saved_profile()
    eq(ktap.tool("report", "-o", "/dev/stdout", path).stdout, path.read_text())


def test_report_of_a_saved_profile():
    path, copy = saved_profile(), ktap.scratch() / "copy.json"
    text = ktap.tool("report", "-o", copy, path).stdout
    eq(copy.read_text(), path.read_text(), "the copy")
    eq(ktap.tool("report", "-", input=path.read_text()).stdout, text)
    eq(ktap.tool("report", "--format", " JSON", path).stdout, path.read_text())
    ktap.run("sh", "-c", '"$0" report "$1" >/dev/full', ktap.TOOL, path, status=1)


def test_standard_input_may_be_a_socket():
    def through_socket(text, *args, **options):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(text.encode())
            ours.shutdown(socket.SHUT_WR)
            return ktap.tool(*args, "-", stdin=theirs, **options)

    contains(through_socket(saved_profile().read_text(), "report").stdout,
             "demo_lock")
    message = through_socket(PLAN[:-4], "start", "--plan", status=1).stderr
    contains(message, "standard input: ")
    contains(message, "truncated")


def test_source_tree_is_matched_by_the_longest_suffix():
    tree, profile = ktap.scratch(), saved_profile()
    (tree / "drivers").mkdir()
    (tree / "demo.c").write_text("by_name();\n" * 20)
    contains(ktap.tool("report", "-s", tree, profile).stdout, "by_name();")
    (tree / "drivers/demo.c").write_text("by_path();\r\n" * 20)
    done = ktap.tool("report", "-s", tree, profile)
    contains(done.stdout, "by_path();")
    contains(done.stderr, "found no demo.cc")


def test_source_of_another_version_gets_a_warning():
    tree, profile = ktap.scratch(), profiles.with_lines()
    rows = [line["source"] for line in profile["functions"][0]["lines"]]
    for lines, warned in [(["int serve(void)", "{", *rows], False),
                          (["DEFINE(x)", "{", *rows], False),
                          (["int serve(void)", *["\tMACRO();"] * 8], False),
                          ([""] * 5 + ["int serve(void)", "{", *rows], True)]:
        (tree / "serve.c").write_text("\n" * 8 + "\n".join(lines))
        done = ktap.tool("report", "-s", tree, profiles.save(profile))
        eq("does not seem" in done.stderr, warned, f"a warning for {lines}")


def test_build_without_the_planner():
    small = ktap.scratch() / "linetimes"
    ktap.run("make", "-s", "-C", ktap.TOP / "userspace", f"O={ktap.BUILD}",
             "PLANNER=n", "MAIN=cli/main.c", f"PROGRAM={small}", "program")
    for library in "libdw", "Zydis":
        lacks(ktap.run("ldd", small).stdout, library)
    contains(ktap.run(small, "plan", TARGET, status=1).stderr, "PLANNER=n")
    contains(ktap.run(small, "report", saved_profile()).stdout, "demo_lock")


def test_install_and_uninstall():
    root = ktap.scratch()
    make = ["make", "-s", "-C", ktap.TOP / "userspace", f"O={ktap.BUILD}",
            f"DESTDIR={root}", "PREFIX=/opt/lt"]
    ktap.run(*make, "install")
    ktap.run(root / "opt/lt/bin/linetimes", "--version")
    check((root / "opt/lt/lib/liblinetimes.so").is_file(), "no library")
    ktap.run(*make, "uninstall")
    eq([path for path in root.rglob("*") if not path.is_dir()], [], "files left")


ktap.main()
