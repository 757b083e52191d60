# SPDX-License-Identifier: GPL-2.0-only
"""The little that every test program needs: cases, checks and KTAP output.

A test program defines functions named test_*, and ends with ktap.main().
Its arguments, if any, pick the cases whose names contain one of them.
"""

import atexit
import ctypes
import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import traceback

TOP = pathlib.Path(__file__).resolve().parents[2]
BUILD = TOP / os.environ.get("O", "build")
TOOL = pathlib.Path(os.environ.get("LINETIMES", BUILD / "linetimes"))

EXIT_SKIP = 4

CAPABILITY_VERSION, PR_CAPBSET_DROP = 0x20080522, 24
# Host tests keep only those over files and IDs: CAP_CHOWN to CAP_SETPCAP, and CAP_SETFCAP.
FILE_CAPABILITIES = {*range(9), 31}


class Failure(Exception):
    """A check did not hold."""


class Skip(Exception):
    """The case cannot run here."""


def skip(reason):
    raise Skip(reason)


def check(condition, what="the condition is false"):
    if not condition:
        raise Failure(what)


def eq(got, want, what="value"):
    check(got == want, f"{what}: got {got!r}, want {want!r}")


def contains(whole, part, what="output"):
    check(part in whole, f"{what} lacks {part!r}:\n{whole}")


def lacks(whole, part, what="output"):
    check(part not in whole, f"{what} has {part!r}:\n{whole}")


def near(got, want, percent=0, slack=0, what="value"):
    """Allow a share of the wanted value or a fixed slack, the larger."""
    allowed = max(abs(want) * percent / 100, slack)
    check(abs(got - want) <= allowed,
          f"{what}: got {got}, want {want} within {allowed:g}")


def run(*argv, status=0, timeout=120, **options):
    """Run a command and return its CompletedProcess, with text output.

    The case fails unless the command exits with `status`; None allows any.
    Other options are those of subprocess.run().
    """
    argv = [str(word) for word in argv]
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(argv, capture_output=True, timeout=timeout,
                          **options)
    check(status is None or done.returncode == status,
          f"{shlex.join(argv)}: status {done.returncode}, want {status}\n"
          f"{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done


def tool(*args, **options):
    """Run the built linetimes, as run() does."""
    return run(TOOL, *args, **options)


def build_program(*sources):
    """Link the tool's code with these files, one of which has main()."""
    path = scratch() / "driver"
    run("make", "-s", "-C", TOP / "userspace", f"O={BUILD}",
        f"MAIN={' '.join(map(str, sources))}", f"PROGRAM={path}", "program", timeout=600)
    return path


def fetch(script, *args):
    """The directory that a script of selftests/ has prepared in the cache.

    Its first run downloads or builds, which no time limit would suit.
    """
    done = run(TOP / "selftests" / script, *args, timeout=None)
    return pathlib.Path(done.stdout.strip())


def scratch():
    """Return a new directory, which is removed when the program ends."""
    path = tempfile.mkdtemp(prefix="linetimes-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return pathlib.Path(path)


def note(text):
    for line in str(text).splitlines():
        print("#", line, flush=True)


def _where(error):
    frames = traceback.extract_tb(error.__traceback__)
    return " > ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}"
                      for frame in frames if frame.filename != __file__)


def _run_case(case, cleanup):
    """Return the start and the end of the case's result line."""
    try:
        try:
            case()
        finally:
            if cleanup:
                cleanup()
    except Skip as reason:
        return "ok", f" # SKIP {reason}"
    except Failure as error:
        note(f"{_where(error)}: {error}")
        return "not ok", ""
    except Exception:
        note(traceback.format_exc())
        return "not ok", ""
    return "ok", ""


def give_up_capabilities():
    """As root, the tool could attach BPF programs to this machine's own kernel."""
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    check(not libc.capget(header, sets), "capget() failed")
    for number in set(range(64)) - FILE_CAPABILITIES:
        libc.prctl(PR_CAPBSET_DROP, ctypes.c_ulong(number))
    kept = sum(1 << number for number in FILE_CAPABILITIES)
    sets[:] = [word & kept for word in sets[:3]] + [0] * 3
    check(not libc.capset(header, sets), "capset() failed")


def main(cleanup=None):
    """Run the program's cases in order of definition, and exit.

    `cleanup` is called after each case, whatever its result.
    """
    if pathlib.Path(sys.argv[0]).resolve().parent == TOP / "selftests/host":
        give_up_capabilities()
    words = [word.replace("-", "_") for word in sys.argv[1:]]
    cases = {name: case for name, case in vars(sys.modules["__main__"]).items()
             if name.startswith("test_") and callable(case) and
             (not words or any(word in name for word in words))}
    if not cases:
        sys.exit(f"{sys.argv[0]}: no case matches {' '.join(words)}")

    print(f"KTAP version 1\n1..{len(cases)}", flush=True)
    failed = skipped = 0
    for number, (name, case) in enumerate(cases.items(), 1):
        start = time.monotonic()
        result, directive = _run_case(case, cleanup)
        seconds = time.monotonic() - start
        if seconds >= 5:
            note(f"{name[5:]} took {seconds:.0f} s")
        print(f"{result} {number} {name[5:]}{directive}", flush=True)
        failed += result != "ok"
        skipped += bool(directive)
    sys.exit(1 if failed else EXIT_SKIP if skipped == len(cases) else 0)
