#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Known answers in each build of the programs. MATRIX=full tries them all."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import programs
from ktap import check, eq
from programs import check_branches, check_left, targets


@guest.once
def c_profile(build):
    server = build / "server"
    return programs.record(
        *targets(server, "branches", "descend", "inlined", "tail", "jumps",
                 "jumped_over", "mortal", "interrupted", "ping"),
        f"{build}/libcodec.so:decode",
        command=[server, *"branches 20 recurses 1 inlines 5 tail_calls 2 jumps 6"
                 " exits_thread 6 signals 4 decode 10 rallies 3".split()])


@guest.once
def cxx_profile(build):
    shapes = build / "shapes"
    return programs.record(
        *targets(shapes, "shapes::Box::Box", "shapes::Box::grow(int)",
                 "shapes::Box::grow(double)", "Box::area", "shapes::twice<long>",
                 "thrown_through", "guarded", "catches"), command=[shapes])


def in_each_build(profile_of):
    def decorate(case):
        def run():
            for build in programs.BUILDS:
                with programs.naming(build):
                    case(profile_of(build))
        return run
    return decorate


@in_each_build(c_profile)
def test_known_answers(profile):
    branches = profile.function("branches")
    check_branches(branches, 20, 5)
    eq(branches.row("branches_rare")["callees"], ["left"])
    eq(os.path.basename(branches["file"]), "targets.c")


@in_each_build(c_profile)
def test_deep_recursion(profile):
    descend = profile.function("descend")
    descend.check_calls(100)
    descend.check_hits(descend_first=100, descend_again=99, descend_last=100)
    descend.check_balance()


@in_each_build(c_profile)
def test_inlined_function(profile):
    profile.function("inlined").check_calls(10)
    profile.function("inlined").check_hits(inlined_first=10, inlined_last=10)


@in_each_build(c_profile)
def test_library(profile):
    decode = profile.function("decode")
    decode.check_calls(10)
    decode.check_hits(decode_first=10, decode_odd=5, decode_last=10)
    eq(os.path.basename(decode["object"]), "libcodec.so")


@in_each_build(c_profile)
def test_tail_call_keeps_its_callees_time(profile):
    tail = profile.function("tail")
    tail.check_calls(2)
    tail.check_balance()
    check(tail.row("tail_jump")["total_ns"] > 40e6, f"the nap is missing: {tail}")


@in_each_build(c_profile)
def test_recursion_through_tail_jumps(profile):
    ping = profile.function("ping")
    ping.check_calls(30)
    ping.check_hits(ping_first=30)
    ping.check_balance()


@in_each_build(c_profile)
def test_longjmp(profile):
    over, jumps = profile.function("jumped_over"), profile.function("jumps")
    check_left(over, 6, 3, "over_jump", over_first=6, over_jump=6, over_last=3)
    jumps.check_calls(6)
    jumps.check_hits(jumps_call=6, jumps_after=6)
    jumps.check_balance()
    check(over["total_ns"] <= jumps["total_ns"] - 6 * 29e6,
          "a call that was left took the time of what came after")


@in_each_build(c_profile)
def test_thread_that_exits_inside(profile):
    check_left(profile.function("mortal"), 6, 3, "mortal_exit",
               mortal_first=6, mortal_last=3)


@in_each_build(c_profile)
def test_signal_handler_on_either_stack(profile):
    guest.need_module("telling an alternate signal stack")
    interrupted = profile.function("interrupted")
    interrupted.check_calls(8)
    interrupted.check_hits(interrupted_first=8, interrupted_raise=4,
                           interrupted_last=8)
    interrupted.check_balance()


@in_each_build(cxx_profile)
def test_cxx_methods_overloads_and_templates(profile):
    wanted = [("shapes::Box::Box", "box_new", 1),
              ("shapes::Box::grow", "grow_int", 3),
              ("shapes::Box::grow", "grow_double", 1),
              ("shapes::Box::area", "box_area", 1),
              ("shapes::twice<long", "twice", 1)]
    for function, (name, tag, calls) in zip(profile.functions, wanted):
        check(function["name"].startswith(name), function["name"])
        function.check_calls(calls)
        function.check_hits(**{tag: calls})
    names = [function["name"] for function in profile.functions]
    eq(len(set(names)), 8, f"distinct names among {names}")


@in_each_build(cxx_profile)
def test_exceptions(profile):
    through, guarded, catches = map(profile.function,
                                    ("thrown_through", "guarded", "catches"))
    check_left(through, 6, 3, "through_throw", through_first=6, through_last=3)
    guarded.check_calls(6, unwound=3)
    guarded.check_hits(guarded_call=6, guarded_last=3)
    guarded.check_balance()
    catches.check_calls(6)
    catches.check_hits(catches_try=6, catches_caught=3, catches_after=6)
    catches.check_balance()
    check(guarded["total_ns"] <= catches["total_ns"] - 6 * 29e6,
          "a call that was left took the time of what came after")


guest.main()
