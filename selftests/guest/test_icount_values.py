#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Arguments and return values, in the kernel and in a program."""

import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
import programs
from ktap import check, contains, eq, lacks, near

SHOWN = ("number", "request->size", "request->disk->speed", "request->disk",
         "request->path", "request->cookie", "$return")
PROGRAM = programs.MAIN / "server"


def options(name, values):
    return [word for value in values for word in (name, value)]


def serve(*args, calls=40, turns=0, module="lt_fixture"):
    with guest.session(*args, *guest.fixtures("fix_serve", module=module)):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        guest.drive(f"fix_requests {calls} {turns}", module=module)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return guest.report()


@guest.once
def by_disk(module="lt_fixture"):
    return serve("--by", "request->disk->name", *options("--show", SHOWN),
                 module=module)


def check_groups(entry):
    entry.check_calls(40)
    eq(list(entry.groups().items()), [("slow", 10), ("fast", 20), ("(unreadable)", 10)],
       "the groups")
    for group, us in zip(entry["groups"], (700, 100)):
        near(group["min_ns"] / 1000, us, percent=10, what=f"{group['value']}'s calls")
    near(sum(group["total_ns"] for group in entry["groups"]), entry["total_ns"],
         slack=3, what="the time of all groups")
    eq(entry.groups("errors"), {"-28 (ENOSPC)": 8, "-5 (EIO)": 4}, "the errors")


def test_groups_and_errors():
    check_groups(by_disk().functions[0])


def test_groups_and_errors_with_clang():
    guest.need_untraced_functions()
    check_groups(by_disk("lt_clang").functions[0])


def test_values_of_the_slowest_calls():
    calls = [call["values"] for call in by_disk().functions[0]["slowest"]]
    eq(sorted(int(values["number"]) for values in calls), list(range(1, 40, 4)),
       "the slowest calls")
    for values in calls:
        number = int(values["number"])
        result = "-28 (ENOSPC)" if number % 10 == 1 else str(512 * number)
        eq([values[key] for key in ("request->size", "request->disk->speed",
                                    "request->disk->name", "request->path", "$return")],
           [str(512 * number), "7", "slow", "=1+1 <b>\033[2J", result], "values")
    lacks(by_disk().text(), "\033", "the text report")


def test_no_address_is_shown():
    """Not as a pointer, as a number or as the bytes of a string."""
    values = by_disk().functions[0]["slowest"][0]["values"]
    check(re.fullmatch(r"\(hash \w+\)", values["request->disk"]), values)
    eq(values["request->cookie"], values["request->disk"], "the same address")
    entry, = serve("--by", "request->path", "--show", "request->disk").functions
    check(all(re.match(r"=1|\(hash|$", value) for value in entry.groups()),
          entry.groups())
    check(entry["slowest"][0]["values"]["request->disk"] != values["request->disk"],
          "two sessions hash an address alike")


def test_conditions_on_arguments():
    entry, = serve("--if", "request->disk->name == fast", "--if", "number >= 10",
                   "--if", "number & 4").functions
    wanted = [n for n in range(10, 40) if n % 2 == 0 and n & 4]
    entry.check_calls(len(wanted), filtered=40 - len(wanted))
    entry.check_balance()


def test_condition_on_the_caller():
    caller, = guest.fixtures("fix_requests")[-1:]
    entry = serve("--within", caller, "--if", "i >= 30").function("fix_serve")
    entry.check_calls(10, filtered=30)


def test_condition_on_the_result_of_long_calls():
    entry, = serve("--if", "$return == -EIO", turns=300).functions
    entry.check_calls(4, filtered=36)
    entry.check_hits(serve_turn=4 * 300)
    eq(entry.groups("errors"), {"-5 (EIO)": 4}, "the errors")


def test_more_values_than_rows():
    entry, = serve("--by", "number", calls=200).functions
    groups = entry.groups()
    eq((len(groups), groups[None], sum(groups.values())), (65, 136, 200), "the groups")
    slow = {str(number) for number in range(1, 200, 4)}
    eq(slow - set(groups), set(), "slow values that are missing")
    contains(str(entry["warnings"]), "more than 64 values")


def test_errors_need_no_option():
    with guest.session("-p", os.getpid(), f"kernel:{guest.unlinkat()}"):
        guest.unlink_missing_files(20)
    profile = guest.report()
    eq(profile.functions[0].groups("errors"), {"-2 (ENOENT)": 20}, "the errors")
    contains(profile.text(), "ENOENT", "the report")


def test_memory_of_a_device_is_not_read():
    with guest.session("--show", "device->status", "--show", "memory->status",
                       *guest.fixtures("fix_use_device")):
        eq(guest.drive("fix_reads_device")[0], 2, "the fixture's result")
    eq(guest.report().functions[0]["slowest"][0]["values"],
       {"device->status": "(unreadable)", "memory->status": "42"}, "the values")


def test_user_chooses_the_address():
    """The vsyscall page, the local APIC, no page, and a page that is not in memory."""
    write = ("import ctypes, mmap; page = mmap.mmap(-1, 4096); "
             "[ctypes.CDLL(None).write(1, ctypes.c_ulong(at), 0) for at in "
             "(0xffffffffff600000, 0xffffffffff5fd000, 0xffffffffff5fc000, 1 << 60, 8, "
             "ctypes.addressof(ctypes.c_char.from_buffer(page)))]")
    with guest.session("--comm", "python3", "--if", "count == 0", "--by", "buf",
                       "--lines", "none", "kernel:vfs_write"):
        ktap.run("python3", "-c", write)
    entry, = guest.report().functions
    eq((entry.groups(), entry["missed"]), ({"(unreadable)": 6}, 0), "values and misses")


def test_program():
    for build in programs.MAIN, programs.OTHER:
        program = build / "server"
        with programs.naming(build):
            cook, = programs.record("--by", "order->dish", "--if", "number >= 4",
                                    "--show", "$return", "--show", "number",
                                    f"{program}:cook",
                                    command=[program, "orders", "20"]).functions
            cook.check_calls(16, filtered=4)
            eq(list(cook.groups().items()), [("stew", 4), ("salad", 12)], "the groups")
            eq(cook.groups("errors"), {"-11 (EAGAIN)": 4}, "the errors")
            eq(sorted(int(call["values"]["$return"]) for call in cook["slowest"][:4]),
               [7, 11, 15, 19], "the results of the slowest calls")


guest.main()
