#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Finding targets: list, patterns, FILE:LINE and syscall:NAME."""

import functools
import os
import re
import sys
import urllib.parse

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import contains, eq, lacks, run

SOURCES = ktap.TOP / "selftests/host/lookup"
TAGS = {tag: number for path in SOURCES.iterdir()
        for number, text in enumerate(path.read_text().splitlines(), 1)
        for tag in re.findall(r"/\* @(\w+) \*/", text)}


@functools.cache
def build(cc, *args):
    path = ktap.scratch() / "built"
    run(cc, "-O2", "-g", "-Wl,--build-id", "-DSALT=1", "-o", path, *args,
        cwd=SOURCES)
    return path


def module(cc="gcc", *flags):
    clones = "-fipa-cp-clone", "--param=ipa-cp-eval-threshold=1"
    return "-k", build(cc, "-fno-pic", "-nostdlib", "-r", *flags,
                       "-fno-asynchronous-unwind-tables",
                       *(clones if cc == "gcc" else ()), "module.c", "twin.c")


def kernel():
    return "-k", build("gcc", "-fno-pic", "-no-pie", "-nostdlib", "-static",
                       "-mcmodel=kernel", "-fno-asynchronous-unwind-tables", "-Wl,-e,0",
                       "-Wl,-Ttext-segment=0xffffffff81000000", "syscalls.c")


def program(cc="g++"):
    return build(cc, "program.cc", "operators.cc")


def listed(*args):
    return ktap.tool("list", *args).stdout.splitlines()


def functions(*args):
    """The keys of each function of the plan, with its lines and symbols."""
    found = []
    for text in ktap.tool("plan", *args).stdout.split("\nfunction ")[1:]:
        keys = {key: urllib.parse.unquote(value) for key, value in
                re.findall(r"(\w+)=(\S+)", text.partition("\n")[0])}
        found.append({**keys, "rows": [
            int(n) for n in re.findall(r"^row .*\bline=(\d+)", text, re.M)],
            "codes": re.findall(r"^code .*", text, re.M)})
    return found


def names(*args):
    return [function["name"] for function in functions(*args)]


def refusal(*args):
    done = ktap.tool(*args, status=1)
    eq(done.stdout, "", "standard output")
    return done.stderr


def test_list_spells_namesakes_and_joins_clones():
    eq(listed(*module(), "tw?n", "clo*", "*cold*"),
       ["my_mod:twin@module.c", "my_mod:twin@twin.c", "my_mod:cloned",
        "my_mod:rarely_cold"])
    eq(listed(*module(), "my-m*:[[:lower:]]*@twin.c"),
       ["my_mod:third_host", "my_mod:twin@twin.c"])
    eq(listed(*module(), "only_inlined")[0].partition("@")[0],
       "my_mod:only_inlined")


def test_every_listed_name_is_another_function():
    for files, pattern, least in (
            (module(), "*", 9), (module("clang"), "*", 9),
            (module("gcc", "-g0"), "*", 9), ((), f"{program()}:*", 16),
            ((), f"{program('clang++')}:*", 16)):
        codes = [str(functions(*files, target)[0]["codes"])
                 for target in listed(*files, pattern)]
        ktap.check(len(codes) >= least, f"only {len(codes)} functions")
        eq(len(set(codes)), len(codes), "different functions")


def test_what_cannot_be_measured_is_counted_or_marked():
    done = ktap.tool("list", *module(), "first_in_*")
    eq(done.stdout.split(), ["my_mod:first_in_text", "my_mod:first_in_unlikely"])
    contains(done.stderr, "left out 1 ")
    contains(listed(*module(), "--all", "first_in_*")[0],
             "# my_mod:first_in_init: first_in_init is init code")
    for command in "list", "plan":
        contains(refusal(command, *module(), "uninstr*"), "blacklist")
        contains(refusal(command, *module(), "zz*"), "no function matches 'zz*'")
    contains(refusal("list", *module(), "host"), "'*host*'")


def test_list_lines():
    def marks(*args):
        return {int(number): (mark, text) for mark, number, text in re.findall(
            r"^([* -]) +(\d+) *(.*)", "\n".join(listed("--lines", *args)), re.M)}

    lines = marks(*module(), "rarely_cold")
    eq(lines[TAGS["cold"]], ("*", "complain(x); /* @cold */"))
    eq(lines[TAGS["cold"] + 2], (" ", "}"))
    moved = module("gcc", f"-fdebug-prefix-map={SOURCES}=/gone")
    eq(marks(*moved, "rarely_cold")[TAGS["cold"]], ("*", "-> complain"))
    eq(marks(*moved, "-s", SOURCES, "rarely_cold"), lines)


def test_patterns_as_targets():
    eq(names(*module(), "*_host", "first_host", "my_mod:third_host"),
       ["first_host", "second_host", "third_host"])
    eq([function["file"] for function in functions(*module(), "twi*")],
       ["module.c", "twin.c"])
    eq(len(names(*kernel(), "many_1?", "many_2[0-5]")), 16)
    contains(refusal("plan", *kernel(), "many_*"), "more than the limit of 16")
    contains(refusal("plan", *kernel(), "many_1?", "many_2?"), "limit of 16")


def test_exact_name_wins():
    for name, tag in (("add(char const*)", "add_text"), ("operator*", "star"),
                      ("Row::operator[]", "index"), ("operator*=", "star_is")):
        function, = functions(f"{program()}:{name}")
        contains(function["rows"], TAGS[tag], name)
        eq(len(listed(f"{program()}:{name}")), 1, name)
    eq(len(names(f"{program()}:Row::oper*")), 3)
    eq(len(names(f"{program()}:add(*)")), 2)


def test_within():
    for scope in "first_h*", f"module.c:{TAGS['first_host']}":
        eq([(function["name"], "scope" in function) for function in
            functions(*module(), "--within", scope, "cloned")],
           [("cloned", False), ("first_host", True)])
    first, _, _ = functions(*module(), "--within", "first_host", "*_host")
    eq((first["scope"], bool(first["rows"])), ("1", True))
    contains(refusal("plan", *module(), "--within", "*_host", "cloned"),
             "takes one function")
    contains(refusal("plan", *module(), "--within", "clon*", "cloned"),
             "the only target")


def test_file_and_line():
    for files in module(), module("clang"), module("gcc", "-gdwarf-4"):
        for file, tag, name in (
                ("module.c", "text", "first_in_text"),
                ("module.c", "cold", "rarely_cold"),
                ("module.c", "inlined", "only_inlined"),
                ("my-mod:./module.c", "first_twin", "twin@module.c"),
                (f"{SOURCES}/twin.c", "second_twin", "twin@twin.c"),
                ("lookup/shared.h", "header", "in_header")):
            want = functions(*files, name)
            # The statement, and the brace before it.
            for line in TAGS[tag], TAGS[tag] - 1:
                eq(functions(*files, f"{file}:{line}"), want, f"{file}:{line}")
    for tail in ":", ":7:", " \r":
        eq(names(*module(), f"module.c:{TAGS['text']}{tail}"), ["first_in_text"])


def test_lines_of_cxx():
    for path in program(), program("clang++"):
        for file, tag in (("program.cc", "add_text"), ("program.cc", "twice"),
                          ("program.cc", "total_const"), ("program.cc", "hidden"),
                          ("program.cc", "method_inlined"),
                          ("operators.cc", "star"), ("operators.cc", "lambda"),
                          ("operators.cc", "after_lambda")):
            function, = functions(f"{path}:{file}:{TAGS[tag]}")
            contains(function["rows"], TAGS[tag], tag)


def test_lines_that_name_no_function():
    for target, cause in (
            ("module.c:1", "first_in_text starts at line"),
            (f"module.c:{TAGS['text'] + 3}", "the code of first_in_text ends"),
            ("module.c:99999999999", "is in no function"),
            ("module.c:0", "counted from 1"),
            ("dule.c:12", "no code from a file dule.c"),
            ("first_host:12", "no source file")):
        contains(refusal("plan", *module(), target), cause)
    contains(refusal("plan", *module("gcc", "-g0"), "module.c:12"),
             "no debug information")


def test_ambiguous_file():
    work = ktap.scratch()
    for folder, name in ("a", "main"), ("b/a", "other"):
        (work / folder).mkdir(parents=True)
        (work / folder / "x.c").write_text(f"int {name}(void) {{ return 1; }}\n")
    run("gcc", "-g", "-o", "app", "a/x.c", "b/a/x.c", cwd=work)
    offered = refusal("plan", f"{work}/app:x.c:1").splitlines()[1:]
    eq([names(target) for target in offered], [["main"], ["other"]])


def test_system_call_is_followed_to_its_work():
    for name, worker in ("read", "shared_read"), ("fsync", "do_fsync"):
        entry, work = functions(*kernel(), f"syscall:{name}")
        eq((entry["name"], entry["lines"]), (f"__x64_sys_{name}", "none"))
        eq((work["name"], work["within"]), (worker, "0"))
    eq(re.findall(r"symbol=(\S+)", str(work["codes"])), ["__x64_sys_fsync"],
       "the copies that are measured")
    eq(names(*kernel(), "--within", "syscall:read", "many_10"),
       ["many_10", "__x64_sys_read"])
    for targets in ("syscall:read", "shared_read"), ("shared_read", "syscall:read"):
        lacks(str(functions(*kernel(), *targets)), "within")


def test_names_of_system_calls():
    eq(names(*kernel(), "syscall:stat"), ["__x64_sys_newstat"])
    eq(listed(*kernel(), "syscall:*"),
       ["syscall:fsync", "syscall:read", "syscall:stat"])
    eq(names(*kernel(), "syscall:r*"), ["__x64_sys_read", "shared_read"])
    contains(refusal("plan", *kernel(), "syscall:fsinc"),
             "no system call fsinc; did you mean fsync?")
    eq(ktap.tool("complete", *kernel(), "targets", "syscall:f").stdout,
       "syscall:fsync\n")


os.environ.pop("DEBUGINFOD_URLS", None)
ktap.main()
