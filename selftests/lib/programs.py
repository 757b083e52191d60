# SPDX-License-Identifier: GPL-2.0-only
"""For guest tests of user programs: the builds of selftests/guest/programs."""

import contextlib
import os
import re
import subprocess

import guest
import ktap

TOP = ktap.BUILD / "programs"
MAIN = TOP / "gcc-O2-pie"
OTHER = TOP / "gcc-O0-nopie"
WANTED = TOP / f"wanted{os.environ.get('MATRIX', '')}"
BUILDS = [TOP / name for name in WANTED.read_text().split()]
assert BUILDS


def targets(program, *names):
    return [f"{program}:{name}" for name in names]


def record(*args, command):
    """Measure a command, which must do just what it does unmeasured."""
    saved = ktap.scratch() / "profile.json"
    done = ktap.tool("record", *guest.OPTIONS, "-o", saved, *args, "--", *command)
    ktap.check(done.stdout.startswith(ktap.run(*command).stdout),
               f"the program's output changed:\n{done.stdout}")
    return guest.Profile(saved.read_text())


def check_branches(function, calls, rare, **others):
    function.check_calls(calls, **others)
    function.check_hits(branches_first=calls, branches_rare=rare,
                        branches_loop=3 * calls, branches_loop_too=3 * calls,
                        branches_last=calls)
    function.check_balance()


def check_left(function, calls, unwound, at, **hits):
    """The calls that were left have their last edge from @at to the return."""
    function.check_calls(calls, unwound=unwound)
    function.check_hits(**hits)
    function.check_balance()
    ktap.eq(function.edges().get((guest.tags()[at], guest.RETURN)), unwound,
            f"edges from @{at} to the return")


def code_range(pid):
    """Of the first executable mapping, which is the program's own."""
    with open(f"/proc/{pid}/maps") as maps:
        found = re.search(r"(\w+)-(\w+) r-xp (\w+)", maps.read())
    start, end, offset = (int(word, 16) for word in found.groups())
    return start, end, offset


def code_of(pid):
    start, end, _ = code_range(pid)
    with open(f"/proc/{pid}/mem", "rb", 0) as mem:
        return os.pread(mem.fileno(), end - start, start)


class Server(subprocess.Popen):
    """The fixture, waiting for requests."""

    def __init__(self, *argv):
        super().__init__(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         text=True, bufsize=1)
        self.ask("branches 0")

    def ask(self, request):
        print(request, file=self.stdin)
        ktap.check(self.stdout.readline(), f"the server died of {request}")

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)


@contextlib.contextmanager
def naming(build):
    """Say in which build a check failed."""
    try:
        yield
    except ktap.Failure as error:
        error.args = (f"{build.name}: {error}",)
        raise
