#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Calls, hits and edges are exact, whatever the compiler did to a function."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, eq

PORTABLE = ("fix_cold", "fix_part", "fix_clone", "fix_header", "fix_folded",
            "fix_recurse", "fix_interrupted", "fix_branches", "fix_tail",
            "fix_spin", "fix_migrate", "fix_loop", "fix_outer", "fix_middle",
            "fix_patch_sites", "fix_dense")
WORK = ("fix_cold 100", "fix_part 100", "fix_clones 100", "fix_header 10",
        "fix_folded 10", "fix_recurse 1 5", "fix_interrupted 20",
        "fix_branches 60", "fix_tail 10", "fix_migrate 20", "fix_loop 3 1000",
        "fix_outer 10", "fix_patch_sites 100", "fix_dense 100")


@guest.once
def measure(module, *options):
    """Returns the profile, and the kernel's list of probes."""
    with guest.session(*options, *guest.fixtures(*PORTABLE, module=module)):
        guest.drive(*WORK, module=module)
        armed = guest.probes()
    return guest.report(), armed


def function(name, module="lt_fixture"):
    return measure(module)[0].function(name)


def with_each_compiler(name):
    yield function(name)
    if (guest.MODULES / "lt_clang.ko").exists() and not guest.traps_lose_calls():
        yield function(name, "lt_clang")


def need_symbol(symbol, least=1):
    """The case means nothing unless gcc has done what the fixture expects."""
    if not guest.kernel_has("CC_IS_CLANG"):
        check(len(guest.fixture_symbols(symbol)) >= least,
              f"the fixture has fewer than {least} of {symbol}")


def test_sixteen_functions_balance():
    profile, _ = measure("lt_fixture")
    eq(len(profile.functions), 16, "functions")
    for entry in profile.functions:
        check(entry["calls"] > 0, f"{entry['name']} has no calls")
        entry.check_balance()


def test_rows_are_in_numeric_order():
    for entry in measure("lt_fixture")[0].functions:
        lines = [row["line"] for row in entry["lines"]]
        eq(lines, sorted(set(lines)), entry["name"])


def test_cold_path():
    need_symbol("fix_cold.cold")
    for cold in with_each_compiler("fix_cold"):
        cold.check_calls(100)
        cold.check_hits(cold_before=100, cold_rare=10, cold_delay=10,
                        cold_after=100)
    for probe in measure("lt_fixture")[1].splitlines():
        check(".cold" not in probe or probe.split()[1] != "r",
              f"a return probe on a cold part: {probe}")


def test_split_function():
    need_symbol("fix_part.part")
    for part in with_each_compiler("fix_part"):
        part.check_calls(100)
        part.check_hits(part_test=100, part_rare=10)


def test_clones():
    need_symbol("fix_clone.constprop", 2)
    for clone in with_each_compiler("fix_clone"):
        clone.check_calls(100)
        clone.check_hits(clone_both=100, clone_first=30, clone_second=70)


def test_helper_from_a_header():
    tags = guest.tags()
    for header in with_each_compiler("fix_header"):
        header.check_hits(header_before=10, header_helper=10, header_after=10)
        ktap.contains(header.row("header_helper")["callees"],
                      "fix_header_helper", "callees")
        for row in header["lines"]:
            check(tags["header_before"] - 2 <= row["line"] <=
                  tags["header_after"] + 2, f"{row} is of another function")


def test_statements_at_one_address():
    folded = function("fix_folded")
    folded.check_hits(folded_before=10, folded_call=10)
    for tag in "folded_a", "folded_b":
        for row in folded["lines"]:
            if row["line"] == guest.tags()[tag]:
                check(row.get("hits") or "charged_to" in row and row["reason"],
                      f"{row} looks as if it had not run")
    check(sum(row.get("raw_ns", 0) for row in folded["lines"]) >=
          folded["total_ns"] >= folded.row("folded_call")["total_ns"],
          f"the lines' times do not add up: {folded}")


def test_recursion():
    tags = guest.tags()
    for recurse in with_each_compiler("fix_recurse"):
        recurse.check_calls(5)
        recurse.check_hits(recurse_work=5, recurse_call=4, recurse_after=5)
        for source, target in recurse.edges():
            check(source != tags["recurse_call"] or
                  target == tags["recurse_after"],
                  f"{source} -> {target} joins two calls")


def test_interrupt_inside_a_call():
    tags = guest.tags()
    branches = tags["interrupted_inner"], tags["interrupted_outer"]
    for interrupted in with_each_compiler("fix_interrupted"):
        interrupted.check_calls(40)
        interrupted.check_hits(interrupted_before=40, interrupted_inner=20,
                               interrupted_outer=20, interrupted_after=40)
        for source, target in interrupted.edges():
            check(source not in branches or target == tags["interrupted_after"],
                  f"{source} -> {target} joins two calls")


def test_branches_and_early_return():
    for branches in with_each_compiler("fix_branches"):
        branches.check_calls(60)
        branches.check_hits(
            branches_odd=30,
            branches_turn=sum(min(i % 4, 2) for i in range(60)),
            branches_fifth=sum(i % 4 != 3 for i in range(0, 60, 5)))


def test_tail_call_of_another_target():
    for name in "fix_tail", "fix_spin":
        for entry in with_each_compiler(name):
            entry.check_calls(10)
            entry.check_straight()


def test_migration():
    migrate = function("fix_migrate")
    migrate.check_calls(20)
    migrate.check_hits(migrate_before=20, migrate_move=20, migrate_after=20)
    migrate.check_straight()


def test_long_loop():
    for loop in with_each_compiler("fix_loop"):
        loop.check_calls(3)
        loop.check_hits(loop_first=3000, loop_second=3000, loop_end=3)


def test_one_target_calls_another():
    for name in "fix_outer", "fix_middle":
        function(name).check_calls(10)
        function(name).check_straight()


def test_warning_static_branch_and_static_call():
    sites = function("fix_patch_sites")
    sites.check_calls(100)
    sites.check_hits(sites_first=100, sites_enabled=50, sites_late=25)
    for tag in "sites_warn", "sites_key", "sites_call":
        row = sites.row(tag)
        check(row.get("hits") == 100 or "charged_to" in row and row["reason"],
              f"@{tag} is neither counted nor explained: {row}")


def test_clang_balances():
    guest.need_untraced_functions()
    for entry in measure("lt_clang")[0].functions:
        entry.check_calls(function(entry["name"])["calls"])
        entry.check_balance()
        ktap.lacks(entry.hits(), 0, f"the lines of {entry['name']}")


def check_same_flow(*options):
    for entry in measure("lt_fixture", *options)[0].functions:
        name = entry["name"]
        eq(entry.hits(), function(name).hits(), f"hits of {name}")
        eq(entry.edges(), function(name).edges(), f"edges of {name}")


def test_no_slide_gives_the_same_flow():
    check_same_flow("--no-slide")


def test_sparse_gives_the_same_flow():
    check_same_flow("--sparse")
    profile, armed = measure("lt_fixture", "--sparse")
    if guest.COPY:
        sparse, full = (sum(entry["probes"]["stamp"] for entry in one.functions)
                        for one in (profile, measure("lt_fixture")[0]))
    else:
        sparse, full = armed.count("\n"), measure("lt_fixture")[1].count("\n")
    check(sparse < full, "--sparse arms no fewer probes")
    dense = profile.function("fix_dense")
    call = dense.row("dense_before")
    plain = [row for row in dense["lines"]
             if call["line"] < row["line"] < guest.tags()["dense_after"]]
    eq({(row.get("charged_to"), row.get("total_ns")) for row in plain},
       {(call["id"], None)}, "where the plain lines are charged")


def test_function_of_vmlinux():
    # The guest that boots with nokaslr compares its own flow with this.
    with open("/out/flow", "w") as flow:
        flow.write(guest.unlink_flow())


def test_range_of_lines():
    tags = guest.tags()
    first, last = tags["cold_rare"], tags["cold_delay"]
    cold, = guest.record("--lines", f"{first}-{last}",
                         *guest.fixtures("fix_cold"),
                         *guest.command("fix_cold 100")).functions
    cold.check_calls(100)
    cold.check_hits(cold_rare=10, cold_delay=10)
    cold.check_balance()


guest.main()
