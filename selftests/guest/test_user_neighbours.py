#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Others that use a measured file: readers, and debuggers."""

import contextlib
import ctypes
import mmap
import os
import pathlib
import re
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from ktap import check, contains, eq
from programs import MAIN, Server, check_branches, code_of, code_range

SERVER = MAIN / "server"
TARGET = f"{SERVER}:branches"
LIBC = pathlib.Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
PTRACE_ATTACH, PTRACE_DETACH = 16, 17


def mapped(path):
    """As git maps a file to read it."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)


def test_reader_sees_the_true_bytes():
    with mapped(SERVER) as before, guest.session(TARGET), mapped(SERVER) as during:
        check(before[:] == SERVER.read_bytes(), "an old mapping has changed")
        check(during[:] == SERVER.read_bytes(), "a new mapping is wrong")
        ktap.run(SERVER, "branches", 4)
    profile = guest.report()
    check_branches(profile.function("branches"), 4, 1)
    eq(profile.get("warnings", []), [], "warnings")


def test_process_that_runs_a_file_and_reads_it():
    guest.need_module("hiding the probes from a process that has them")

    def call():
        ctypes.CDLL(LIBC).a64l(b"a")

    with guest.session("-p", os.getpid(), f"{LIBC}:a64l"), mapped(LIBC) as late:
        check(late[:] == LIBC.read_bytes(), "a new mapping is wrong")
        call()
    profile = guest.report()
    eq((profile.functions[0]["calls"], profile.get("warnings", [])), (1, []))
    with mapped(LIBC) as early, guest.session("-p", os.getpid(), f"{LIBC}:a64l"):
        check(early[:] == LIBC.read_bytes(), "an old mapping has changed")
        call()
    contains(guest.report()["warnings"][0], f"(pid {os.getpid()}) is left out")


def test_unreadable_mapping_is_no_reader():
    """The loader leaves such a one over the code of a library that lld linked."""
    with LIBC.open("rb") as file, mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, 0), \
         guest.session("-p", os.getpid(), f"{LIBC}:a64l"):
        ctypes.CDLL(LIBC).a64l(b"a")
    guest.report().functions[0].check_calls(1)


def test_own_leaves_other_processes_alone():
    saved = ktap.scratch() / "profile.json"
    with Server(SERVER) as other:
        before = code_of(other.pid)
        with subprocess.Popen(
                [ktap.TOOL, "record", *guest.OPTIONS, "--own", "-o", saved,
                 TARGET, "--", "sh", "-c", f"{SERVER} branches 4; read line"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL) as tool:
            tool.stdout.readline()
            during = code_of(other.pid)
            with Server(SERVER) as later:
                check(code_of(later.pid) == before, "a new process has probes")
            tool.communicate(b"\n")
    check(during == before, "an old process has probes")
    check_branches(guest.Profile(saved.read_text()).functions[0], 4, 1)


class Debugger:
    """Does to a process what gdb does for one breakpoint."""

    def __init__(self, pid):
        offset = re.search(r"file_offset=(\w+)", ktap.tool("plan", TARGET).stdout)[1]
        start, _, start_offset = code_range(pid)
        self.pid, self.address = pid, start + int(offset, 0) - start_offset
        self.memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)

    def ptrace(self, request):
        eq(ctypes.CDLL(None).ptrace(request, self.pid, None, None), 0, "ptrace")

    def attach(self):
        self.ptrace(PTRACE_ATTACH)
        os.waitpid(self.pid, 0)

    def set_breakpoint(self):
        self.saved = os.pread(self.memory, 1, self.address)
        os.pwrite(self.memory, b"\xcc", self.address)

    def detach(self):
        os.pwrite(self.memory, self.saved, self.address)
        self.ptrace(PTRACE_DETACH)
        os.close(self.memory)


def check_names_the_debugger(profile, pid):
    warning, = profile["warnings"]
    contains(warning, f"server (pid {pid}) is left out")
    contains(warning, f"(pid {os.getpid()}) began to trace it")


def test_debugger_outlasts_the_session():
    with Server(SERVER) as server, Server(SERVER) as other:
        before, debugger = code_of(server.pid), Debugger(server.pid)
        with guest.session(TARGET):
            server.ask("branches 4")
            debugger.attach()
            # gdb reads symbols now.
            with contextlib.suppress(ktap.Failure):
                guest.wait_until(lambda: code_of(server.pid) == before,
                                 "no probes", seconds=10)
            debugger.set_breakpoint()
            other.ask("branches 4")
        debugger.detach()
        server.ask("branches 4")
    profile = guest.report()
    check_branches(profile.function("branches"), 8, 2)
    check_names_the_debugger(profile, server.pid)


def test_tracer_that_leaves_at_once():
    with Server(SERVER) as server:
        before, debugger = code_of(server.pid), Debugger(server.pid)
        with guest.session(TARGET):
            debugger.attach()
            debugger.ptrace(PTRACE_DETACH)
            server.ask("branches 40")
            guest.wait_until(lambda: code_of(server.pid) == before, "no probes",
                             seconds=10)
    profile = guest.report()
    profile.function("branches").check_calls(0, unmatched_hits=0)
    check_names_the_debugger(profile, server.pid)


def test_debugger_is_there_first():
    with Server(SERVER) as server:
        debugger = Debugger(server.pid)
        debugger.attach()
        debugger.set_breakpoint()
        with guest.session(TARGET):
            debugger.detach()
            server.ask("branches 4")
    check_names_the_debugger(guest.report(), server.pid)


def test_children_that_are_forked_while_the_probes_go():
    with Server(SERVER) as server:
        before, debugger = code_of(server.pid), Debugger(server.pid)
        with guest.session(TARGET):
            debugger.attach()
            print("spawns 20", file=server.stdin)
            debugger.ptrace(PTRACE_DETACH)
            server.stdout.readline()
            children = ktap.run("pgrep", "-P", server.pid).stdout.split()
            eq(len(children), 20, "children")
            guest.wait_until(lambda: all(code_of(pid) == before for pid in children),
                             "no probes", seconds=20)
    check_names_the_debugger(guest.report(), server.pid)


def test_debugger_among_many_tracers():
    with Server(SERVER) as server, Server(SERVER) as tracer:
        before = code_of(server.pid)
        Debugger(server.pid).attach()
        # More than the module's table holds.
        tracer.ask("spawns_traced 530")
        with guest.session(TARGET):
            check(code_of(server.pid) == before, "the traced process has probes")


def test_process_that_starts_a_traced_program_is_measured():
    with Server(SERVER) as server, guest.session(TARGET):
        server.ask("debugs 3")
        server.ask("branches 4")
    profile = guest.report()
    check_branches(profile.function("branches"), 4, 1)
    eq(profile.get("warnings", []), [], "warnings")


def test_call_that_is_open_when_a_debugger_comes():
    with Server(SERVER) as server:
        debugger = Debugger(server.pid)
        with guest.session(f"{SERVER}:parks"):
            server.ask("parks 1")
            debugger.attach()
            debugger.set_breakpoint()
            debugger.detach()
            server.kill()
            server.wait()
    parks = guest.report().function("parks")
    parks.check_calls(0, missed=1)
    contains(parks["warnings"][0], "debugger")


guest.main()
