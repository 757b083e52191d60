#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Build the tool and the library with RHEL 8's versions, and run them.

The compiler, make, glibc and most libraries come from conda-forge. It has no
old Zydis, libiberty or protobuf-c, so those are this machine's. This machine's
libkmod needs a newer glibc, so a stub stands in for it.
"""

import functools
import hashlib
import json
import os
import pathlib
import re
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

PACKAGES = ["gcc_linux-64=8", "sysroot_linux-64=2.28",
            "kernel-headers_linux-64=4.18", "make=4.2", "json-c=0.13",
            "elfutils=0.176", "zstd=1.4", "zlib=1.2"]
TRIPLE = "x86_64-conda-linux-gnu"
INCLUDE = pathlib.Path("/usr/include")

PROGRAM = """
#include <pthread.h>

static void *work(void *unused) { return unused; }

int main(void)
{
	pthread_t thread;

	for (int i = 0; i < 3; i++) {
		pthread_create(&thread, 0, work, 0);
		pthread_join(thread, 0);
	}
	return 0;
}
"""


@functools.cache
def toolchain():
    key = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:8]
    path = pathlib.Path.home() / f".cache/linetimes/old-toolchain-{key}"
    if not (path / "complete").exists():
        if not shutil.which("micromamba"):
            ktap.skip("micromamba, which fetches the toolchain, is missing")
        shutil.rmtree(path, ignore_errors=True)
        ktap.run("micromamba", "create", "-y", "-p", path,
                 "--override-channels", "-c", "conda-forge", *PACKAGES,
                 timeout=None)
        (path / "complete").touch()
    return path


def compiler():
    return toolchain() / f"bin/{TRIPLE}-gcc"


def glibc():
    return toolchain() / TRIPLE / "sysroot/lib64"


def link_flags(*folders):
    """A program that is linked so runs under the old loader and glibc."""
    path = ":".join(map(str, (glibc(), *folders)))
    return [f"-Wl,--dynamic-linker={glibc()}/ld-linux-x86-64.so.2",
            f"-Wl,--disable-new-dtags,-rpath={path}",
            *(f"-L{folder}" for folder in folders)]


def borrow_libraries():
    """Return a directory of headers and libraries, laid out as on RHEL."""
    folder = ktap.scratch()
    for path in (*INCLUDE.glob("libiberty/*.h"), INCLUDE / "libkmod.h",
                 INCLUDE / "Zydis", INCLUDE / "Zycore", INCLUDE / "protobuf-c"):
        (folder / path.name).symlink_to(path)
    for name in "libiberty.a", "libprotobuf-c.a", "libZydis.so":
        path = pathlib.Path(
            ktap.run("gcc", f"-print-file-name={name}").stdout.strip())
        for version in path.parent.glob(f"{name}*"):
            (folder / version.name).symlink_to(version)
    names = set(re.findall(r"\b(kmod_\w+)\(",
                           (INCLUDE / "libkmod.h").read_text()))
    ktap.run(compiler(), "-shared", "-fPIC", "-o", folder / "libkmod.so",
             "-xc", "-", input="".join(f"long {name}(void) {{ return 0; }}\n"
                                       for name in names))
    return folder


@functools.cache
def build():
    """Return the tool, and what the build printed."""
    old, out = toolchain(), ktap.scratch()
    borrowed = borrow_libraries()
    done = ktap.run(old / "bin/make", "-s", f"-j{os.cpu_count()}",
                    "-C", ktap.TOP, "tool", f"O={out}", f"CC={compiler()}",
                    f"CPPFLAGS=-isystem {old}/include -isystem {borrowed}",
                    "LDFLAGS=" + " ".join(link_flags(borrowed, old / "lib")),
                    env={"PATH": os.environ["PATH"]}, status=None,
                    timeout=1200)
    return out / "linetimes", done.stderr


def old_tool():
    tool, messages = build()
    ktap.check(tool.exists(), f"the build failed:\n{messages[-2000:]}")
    return tool


@functools.cache
def program():
    path = ktap.scratch() / "program"
    path.with_suffix(".c").write_text(PROGRAM)
    ktap.run(compiler(), "-O2", "-g", "-pthread", "-finstrument-functions",
             *link_flags(), "-o", path, path.with_suffix(".c"))
    return path


def check_same(*args):
    ktap.eq(ktap.run(old_tool(), *args).stdout, ktap.tool(*args).stdout,
            " ".join(map(str, args)))


def test_builds_without_warnings():
    ktap.eq(build()[1], "", "the build's messages")


def test_runs_with_the_old_libraries():
    loaded = ktap.run(old_tool(), env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
    for name in "ld-linux", "libc.so", "libjson-c.so", "libdw.so":
        line, = (line for line in loaded.splitlines() if name in line)
        ktap.contains(line, str(toolchain()))
    check_same("--version")


def test_makes_the_same_plans():
    check_same("plan", f"{program()}:main")
    for function in "main", "profile_parse", "format_pprof":
        check_same("plan", f"{ktap.TOOL}:{function}")
        check_same("plan", "--sparse", f"{old_tool()}:{function}")


def test_reads_the_released_profiles():
    samples = sorted(ktap.TOP.glob("selftests/host/released/*.json"))
    ktap.check(samples, "no samples")
    for path in samples:
        for format in "text", "json", "html":
            check_same("report", f"--format={format}", path)


def test_passes_the_tests_of_profiles():
    ktap.run(ktap.TOP / "selftests/host/test_profile.py", timeout=600,
             env=os.environ | {"LINETIMES": str(old_tool())})


def test_library_counts_calls():
    saved = ktap.scratch() / "calls.json"
    ktap.run(old_tool(), "calls", "-o", saved, "--", program())
    ktap.eq({function["name"]: function["calls"]
             for function in json.loads(saved.read_text())["functions"]},
            {"main": 1, "work": 3}, "calls")


ktap.main()
