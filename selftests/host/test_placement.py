#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Where the planner puts probes in code of known shapes."""

import functools
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from placement import program, replay

FUNCTIONS = ("header folded chilly split cloned recursive tail maybe_tail "
             "spinner locked pointer jumper threaded chosen "
             "looping resumed").split()
# What the functions pass to work() as their numbers.
NUMBERS = {"header": 1, "folded": 2, "chilly": 3, "split": 4, "cloned": 5,
           "recursive": 6, "tail": 7, "locked": 8, "pointer": 9, "jumper": 10,
           "threaded": 11}
GCC = "gcc -O2 -fipa-cp-clone"


@functools.cache
def build(compiler, name="cases.c"):
    built = program.Program(compiler, name)
    built.targets = FUNCTIONS
    return built


def builds():
    return [build(compiler) for compiler in
            (GCC, "clang -O2", "gcc -O0", "clang -Os")]


def check_hits(built, name, calls, **want):
    for options in [], ["--sparse"], ["--no-slide"]:
        run = built.replay(name, *options)
        got = {tag: run.hits()[built.line_of(f"@{name}_{tag} ")]
               for tag in want}
        ktap.eq((run.calls, run.unwound, got), (calls, 0, want),
                f"{built} {name} {options}")


def row_at(function, line):
    return next(row for row in function.rows if row["name"] == line)


def symbols(function):
    return [code["symbol"] for code in function.codes]


def test_callees_are_charged_to_their_lines():
    for built in builds():
        for name, number in NUMBERS.items():
            want = {(line, line): count for (function, line), count
                    in built.works.items() if function == number}
            ktap.check(want, f"{name} did not run")
            ktap.eq(dict(built.replay(name, number=number).charged), want,
                    f"{built} {name}")


def test_header_code_belongs_to_the_calling_line():
    for built in builds():
        check_hits(built, "header", 1, before=1, helper=1, after=1)
        row = row_at(built.plan("header"), built.line_of("@header_helper"))
        ktap.eq(row["callees"], ["helper", "work"], built)


def test_folded_statements_share_a_row():
    built = build(GCC)
    function = built.plan("folded")
    store = row_at(function, built.line_of("@folded_store"))
    for tag in "@folded_a", "@folded_b":
        row = row_at(function, built.line_of(tag))
        ktap.eq((row["reason"], row["charged_to"]), ("shared", store["id"]))


def test_cold_part():
    ktap.contains(symbols(build(GCC).plan("chilly")), "chilly.cold")
    for built in builds():
        check_hits(built, "chilly", 20, before=20, rare=2, after=20)


def test_split_function_is_one_call():
    ktap.contains(symbols(build(GCC).plan("split")), "split.part.0")
    for built in builds():
        check_hits(built, "split", 20, test=20, rare=2)


def test_clones_count_together():
    ktap.eq(len(symbols(build(GCC).plan("cloned"))), 2, "clones")
    for built in builds():
        check_hits(built, "cloned", 20, both=20, first=6, second=14)


def test_recursion():
    for built in builds():
        check_hits(built, "recursive", 5, work=5, call=4)


def test_tail_jump_ends_in_the_caller():
    sites = build(GCC).plan("tail").sites
    ktap.eq([site.does for site in sites[-2:]],
            [{"leave", "tail"}, {"leave", "back"}])
    ktap.eq(sites[-1].places[0]["code"]["symbol"], "drive")


def test_conditional_tail_jump():
    ktap.contains(symbols(build("clang -Os").plan("maybe_tail")), "rare")
    for built in builds():
        check_hits(built, "maybe_tail", 20)


def test_loop_at_the_first_instruction():
    for built in builds():
        check_hits(built, "spinner", 1)


def test_uprobes_avoid_lock_prefixes():
    for built in builds():
        for site in built.plan("locked").sites:
            ktap.lacks(site.places[0]["bytes"][:2], "f0")
        check_hits(built, "locked", 1, after=1)


def test_uprobes_avoid_what_they_take_for_a_nop():
    for built in builds():
        for options in [], ["--no-slide"]:
            ktap.lacks([site.places[0]["bytes"] for site in
                        built.plan("swapped", *options).sites], "4990")


def test_longjmp_resumes_the_call():
    for built in builds():
        check_hits(built, "jumper", 2, again=1)


def test_computed_goto():
    for built in builds():
        check_hits(built, "threaded", 1)


def test_table_survives_a_conditional_move():
    for built in builds():
        check_hits(built, "chosen", 2, first=1, second=2)


def test_last_statement_of_the_function_before():
    for flags in "-Os", "-Os -ffunction-sections":
        built = build(f"gcc {flags}", "adjacent.c")
        ktap.lacks([row["name"] for row in built.plan("drive").rows],
                   built.line_of("@fatal_end"))


def test_last_statement_of_the_function_before_in_a_namespace():
    text = (program.HERE / "adjacent.c").read_text()
    text = text.replace("unsigned int work", 'extern "C" unsigned int work')
    text = text.replace("void fatal(void);", "namespace n { void fatal(void);")
    text += '} extern "C" void drive(void) { n::drive(); }'
    built = program.Program("g++ -Os -flto -fno-inline", "adjacent.cc", text)
    ktap.lacks([row["name"] for row in built.plan("n::drive").rows],
               built.line_of("@fatal_end"))


def test_line_with_the_number_of_the_one_before_in_another_file():
    """The helper's code is on line 3, and comes after line 3 of drive()."""
    built = program.Program("clang -O2", "numbers.c", """\
#line 3 "helper.h"
static inline void helper(void) { __asm__ volatile("lfence"); }
#line 1 "numbers.c"
unsigned int work(int function, int line);
void drive(void) {
    work(1, 3);
    helper();
    work(1, 5);
}
""")
    hits = built.replay("drive").hits()
    ktap.eq([hits[line] for line in (3, 4, 5)], [1, 1, 1], "hits of lines 3 to 5")


def test_throw_is_caught():
    for compiler in "g++ -O2", "clang++ -O2", "g++ -O0":
        built = build(compiler, "throw.cc")
        for options in [], ["--sparse"]:
            run = built.replay("shop::handle", *options)
            ktap.eq((run.calls, run.unwound), (2, 0), built)
            for tag in "@handle_catch", "@handle_lambda":
                ktap.check(run.hits()[built.line_of(tag)], f"{built} {tag}")
        run = built.replay("shop::pass")
        ktap.eq((run.calls, run.unwound), (2, 1), built)


def once_at(built, name, tag):
    """Whether each site of a line has once=1."""
    function = built.plan(name)
    row = int(row_at(function, built.line_of(f"@{name}_{tag} "))["id"])
    return {site.once for site in function.sites
            if site.row == row and not site.does & replay.STARTS}


def test_sites_on_no_cycle_are_passed_once():
    for built in builds():
        for name in "header", "chilly", "split", "recursive", "tail":
            for site in built.plan(name).sites:
                ktap.eq(site.once, not site.does & {"entry", "back"},
                        f"{built} {name} site {site.id}")


def test_sites_between_loops_are_passed_once():
    for built in builds():
        check_hits(built, "looping", 1, between=1, after=1)
        for tag, want in (("first", False), ("between", True),
                          ("second", False), ("after", True)):
            ktap.eq(once_at(built, "looping", tag), {want}, f"{built} {tag}")


def test_sites_after_a_call_that_returns_twice_may_repeat():
    for built in builds():
        ktap.eq(once_at(built, "jumper", "again"), {False}, built)
        check_hits(built, "resumed", 1)
        ktap.eq(once_at(built, "resumed", "before"), {True}, built)
        ktap.eq(once_at(built, "resumed", "after"), {False}, built)


def test_without_debug_information():
    built = program.Program("gcc -O2 -g0", "cases.c")
    run = built.replay("chilly")
    ktap.eq(run.calls, 20)
    ktap.eq(run.hits()["rare"], 2)
    ktap.eq(run.hits()[f"work{built.line_of('@chilly_after')}"], 20)


def test_range_without_code_is_refused():
    done = ktap.tool("plan", "--lines", "900-910", f"{build(GCC).path}:tail",
                     status=1)
    ktap.contains(done.stderr, "has no code in lines 900-910")


@functools.cache
def module(*flags):
    path = ktap.scratch() / "shapes.ko"
    ktap.run("gcc", "-O2", "-g", "-fno-pic", "-mcmodel=kernel", "-pg",
             "-mfentry", "-fcf-protection=branch", "-nostdlib", "-r",
             "-Wl,--build-id", *flags, "-o", path, program.HERE / "module.c")
    return path


def kernel_plan(name, *options):
    text = ktap.tool("plan", "-k", module(), *options, f"shapes:{name}").stdout
    return replay.read_plan(text)[0]


def kernel_row(function, tag):
    lines = (program.HERE / "module.c").read_text().splitlines()
    return row_at(function, next(number for number, text in enumerate(lines, 1)
                                 if f"@{tag} " in text))


def places(function, tag):
    row = int(kernel_row(function, tag)["id"])
    return [site.places for site in function.sites if site.row == row][-1]


def test_entry_owns_the_tracing_prologue():
    entry, *others = kernel_plan("relocated").sites
    ktap.eq(entry.places[0]["bytes"], "????????")
    ktap.check(all(place["offset"] >= 9 for site in others
                   for place in site.places), "a site is on the prologue")


def test_prefixed_call_is_never_probed():
    function = kernel_plan("prefixed")
    ktap.eq(kernel_row(function, "prefixed_alone")["reason"], "unprobeable")
    ktap.eq([place["bytes"] for place in places(function, "prefixed_room")],
            ["f8"])


def test_call_through_a_register_is_never_probed():
    row = kernel_row(kernel_plan("prefixed"), "prefixed_register")
    ktap.eq(row.get("reason"), "unprobeable")


def test_static_call_is_listed():
    row = kernel_row(kernel_plan("hooked"), "hooked_call")
    ktap.eq((row["reason"], row["callees"]), ("unprobeable", ["hook"]))


def test_hidden_target_forbids_a_jump():
    function = kernel_plan("labelled", "--no-slide")
    ktap.eq(places(function, "labelled_before")[0].get("nojump"), "1")
    ktap.eq(places(function, "labelled_target")[0].get("nojump"), None)


def test_jump_table_of_absolute_addresses():
    for options in [], ["--no-slide"]:
        text = ktap.tool("plan", "-k", module("-DABSOLUTE_JUMP_TABLE"), *options,
                         "shapes:labelled").stdout
        function = replay.read_plan(text)[0]
        ktap.lacks([place["bytes"] for site in function.sites
                    for place in site.places], "6690")
        ktap.eq(function.text[1:], kernel_plan("labelled", *options).text[1:])


def test_unknown_cold_part_forbids_jumps():
    function = kernel_plan("aliased", "--no-slide")
    ktap.eq(places(function, "aliased_before")[0].get("nojump"), "1")
    ktap.eq(function.sites[0].places[0].get("nojump"), None, "the entry")


def test_no_site_is_passed_once_if_edges_may_be_missing():
    for name in "aliased", "novel":
        ktap.eq({site.once for site in kernel_plan(name).sites}, {False}, name)
    for name in "labelled", "bypassed", "counting":
        ktap.eq({site.once for site in kernel_plan(name).sites[1:]}, {True}, name)


def test_fixup_can_close_a_cycle():
    function = kernel_plan("retrying")
    ktap.eq([site.once for site in function.sites[1:]], [False, True, True])


def test_relocated_bytes_are_wild():
    function = kernel_plan("relocated", "--no-slide")
    ktap.contains([place["bytes"] for site in function.sites
                   for place in site.places], "c705" + "??" * 8)


def test_probes_slide_to_cheap_instructions():
    popcnt, add, call = "f30fb8c0", "05????????", "e8????????"
    tags = "sliding_jump", "sliding_fence", "sliding_call"
    for options, want in ([], [add, popcnt, call]), (["--no-slide"], [popcnt] * 3):
        function = kernel_plan("sliding", *options)
        ktap.eq([places(function, tag)[0]["bytes"] for tag in tags], want)


def test_probes_do_not_slide_past_a_wait():
    function = kernel_plan("waiting")
    for name in "tpause", "mwaitx", "serialize", "xsaveopt":
        ktap.eq(places(function, f"waiting_{name}")[0]["bytes"], "f30fb8c0", name)


def test_fixups_and_alternatives_are_edges():
    function = kernel_plan("bypassed")
    rows = {site.id: site.row for site in function.sites}
    steps = {(rows[one], rows.get(other)) for one, other in function.paths}
    for tag in "bypassed_fault", "bypassed_alternative":
        row = int(kernel_row(function, tag)["id"])
        ktap.check(any(one < row < other for one, other in steps if other),
                   f"no way around {tag}: {steps}")


def test_jump_to_a_trap_that_comes_back_is_no_tail_call():
    function = kernel_plan("counting")
    ktap.eq(kernel_row(function, "counting_check")["callees"], [])
    ktap.eq([one for one, other in function.paths if other == "return"],
            [function.sites[-1].id], "the sites before a return")


def test_watch_follows_the_pointer():
    path = ktap.scratch() / "watch"
    ktap.run("make", "-s", "-C", ktap.TOP / "userspace", f"O={ktap.BUILD}",
             f"MAIN={program.HERE.resolve()}/watch.c", f"PROGRAM={path}",
             "program", timeout=600)
    text = ktap.run(path, module(), "shapes:watched").stdout
    function = replay.read_plan(text)[0]
    ktap.eq(function.notes, [])
    for tag, want in (("load", ("rbx", "16")), ("register", ("r11", None)),
                      ("memory", ("rbx", "24"))):
        ktap.eq([(place["watch"], place.get("load"))
                 for place in places(function, f"watched_{tag}")], [want], tag)


def test_unknown_instructions():
    function = kernel_plan("novel")
    ktap.check(places(function, "novel_call"), "the call has no probe")
    ktap.eq(function.paths["0", "1"], [function.sites[1].row])
    ktap.eq(kernel_row(function, "novel_unknown")["reason"], "unprobeable")


def probed_bytes(name):
    return {place["bytes"] for options in ([], ["--no-slide"], ["--sparse"])
            for site in kernel_plan(name, *options).sites
            for place in site.places}


def test_wrongly_emulated_instructions_are_never_probed():
    ktap.eq({code for code in probed_bytes("misread")
             if code.startswith(("c4", "c5", "62", "e2"))}, {"c5e5efdb"})


def is_jle_or_jg(place):
    return place["bytes"].startswith(("7e", "7f", "0f8e", "0f8f"))


def test_jle_and_jg_are_the_last_resort():
    for options in [], ["--sparse"]:
        function = kernel_plan("comparing", *options)
        for tag in "jle", "jg", "near_jle", "near_jg":
            first, fallback = places(function, f"comparing_{tag}")
            ktap.eq((first["bytes"], is_jle_or_jg(fallback)), ("f30fb8c0", True),
                    f"{tag} {options}")
        ktap.eq(places(function, "comparing_jge")[0]["bytes"], "7d05")
        ktap.eq([place["bytes"] for place in places(function, "comparing_alone")],
                ["7e05"])


def test_jle_and_jg_are_avoided_in_vfs_read_and_vfs_write():
    debug = ktap.fetch("vm/kernel", "6.1") / "root/usr/lib/debug"
    vmlinux = next(debug.glob("boot/vmlinux-*"))
    for options in [], ["--sparse"], ["--no-slide"]:
        text = ktap.tool("plan", "-k", vmlinux, *options, "vfs_read",
                         "vfs_write").stdout
        ktap.eq([(function.name, site.id) for function in replay.read_plan(text)
                 for site in function.sites if is_jle_or_jg(site.places[0])],
                [], options)


def test_instruction_that_may_fault_is_never_probed():
    ktap.lacks(probed_bytes("faulting"), "0f32")
    row = kernel_row(kernel_plan("faulting"), "faulting_read")
    ktap.eq(row["reason"], "unprobeable")


def test_entry_on_a_prefixed_call_is_refused():
    done = ktap.tool("plan", "-k", module(), "shapes:abrupt", status=1)
    ktap.contains(done.stderr, "abrupt starts with an instruction that")


def test_anchor_is_looked_up_inside_an_instruction():
    """That comes after two pushes, and two bytes that the kernel replaces."""
    text = ktap.tool("plan", "-k", module(), "shapes:pushes").stdout
    ktap.contains(text, " inside=5")


def test_last_function_of_a_section():
    function = kernel_plan("last")
    ktap.eq(function.rows[-1], kernel_row(function, "last_call"))


ktap.main()
