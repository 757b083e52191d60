#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The tarball of `make portable` needs nothing but glibc 2.28.

It runs in a root that has only that library and a program to measure: here for
what needs no kernel, and in a guest for the rest.
"""

import functools
import json
import os
import re
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

GLIBC = {"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6",
         "libpthread.so.0"}
TOOL, LIBRARY = "/opt/bin/linetimes", "/opt/lib/liblinetimes.so"
UNLINKS = 37

PROGRAM = f"""
#include <unistd.h>

__attribute__((noinline)) void remove_one(void) {{ unlink("/missing"); }}

int main(void)
{{
	for (int i = 0; i < {UNLINKS}; i++)
		remove_one();
	return 0;
}}
"""

# Only the second run has debug files. The first plans from /proc/kcore.
RECORD = f"""
set -e
cp -a /out/root /tmp
cd /tmp/root
for name in proc sys dev; do mount --rbind /$name $name; done
record() {{
    chroot . {TOOL} record --engine=bpf --own -o /$1.json do_unlinkat -- /program
    cp $1.json /out
}}
record bare
mkdir -p usr/lib/debug
mount --bind /usr/lib/debug usr/lib/debug
record debug
cat /proc/sys/kernel/tainted >/out/tainted
"""


@functools.cache
def build():
    """Return the root, or None, and what the build printed."""
    out = ktap.scratch()
    done = ktap.run("make", "-s", "-C", ktap.TOP, "portable", f"O={out}",
                    env=os.environ | {"MAKEFLAGS": f"-j{os.cpu_count()}"},
                    timeout=None, status=None)
    if done.returncode:
        return None, done.stderr
    sysroot = ktap.fetch("../packaging/sysroot")
    path = ktap.scratch() / "root"
    for name in "opt", "lib64", "proc", "sys", "dev":
        (path / name).mkdir(parents=True)
    ktap.run("tar", "-x", "-f", *out.glob("portable/*.tar.gz"),
             "-C", path / "opt", "--strip-components=1")
    for name in GLIBC:
        shutil.copy(sysroot / "glibc/lib64" / name, path / "lib64")
    ktap.run("gcc", f"@{sysroot}/flags", "-O2", "-g", "-finstrument-functions",
             "-o", path / "program", "-xc", "-", input=PROGRAM)
    return path, done.stderr


def root():
    if not shutil.which("micromamba"):
        ktap.skip("micromamba, which fetches glibc 2.28, is missing")
    path, messages = build()
    ktap.check(path, f"the build failed:\n{messages[-2000:]}")
    return path


def inside(*argv):
    return ktap.run("bwrap", "--unshare-user", "--cap-drop", "ALL",
                    "--bind", root(), "/", "--bind", "/proc", "/proc",
                    "--dev", "/dev", "--chdir", "/", *argv, env={}).stdout


def readelf(option, path):
    return ktap.run("readelf", "-W", option, f"{root()}{path}").stdout


def calls(path):
    return {function["name"]: function["calls"]
            for function in json.loads(path.read_text())["functions"]}


def test_builds_without_warnings():
    root()
    ktap.lacks(build()[1], "warning", "the build's output")


def test_needs_no_library_but_glibc():
    for path in TOOL, LIBRARY:
        dynamic = readelf("--dynamic", path)
        needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
        ktap.contains(needed, "libc.so.6", path)
        ktap.eq(needed - GLIBC, set(), f"what else {path} needs")
        ktap.lacks(dynamic, "PATH)", path)


def test_needs_no_symbol_after_glibc_2_28():
    for path in TOOL, LIBRARY:
        versions = re.findall(r"Name: (\S+)", readelf("--version-info", path))
        ktap.check(versions, f"{path} names no versions")
        for version in versions:
            minor = re.fullmatch(r"GLIBC_2\.(\d+)(\.\d+)?", version)
            ktap.check(minor and int(minor[1]) <= 28, f"{path} needs {version}")


def test_has_the_notices_and_the_licences_that_they_name():
    folder = root() / "opt/share/licenses/linetimes"
    sources = re.findall(r"^(\S+)=\d\S*$", (folder / "NOTICE").read_text(), re.M)
    for name in ("bzip2 elfutils json-c kmod libbpf libiberty libzstd "
                 "protobuf-c xz-utils zlib zycore-c zydis").split():
        ktap.contains(sources, name, "NOTICE")
    for name in sources:
        notice = (folder / f"{name}.copyright").read_text()
        for licence in re.findall(r"common-licenses/([\w.-]*\w)", notice):
            ktap.check((folder / licence).exists(), f"{name} needs {licence}")
    ktap.contains((folder / "liblinetimes.copyright").read_text(),
                  "Permission is hereby granted")


def test_runs_with_this_machines_glibc():
    ktap.eq(ktap.run(f"{root()}{TOOL}", "--version").stdout,
            ktap.tool("--version").stdout)


def test_makes_the_same_plans():
    want = ktap.tool("plan", "./program:main", cwd=root()).stdout
    ktap.eq(inside(TOOL, "plan", "./program:main"),
            want.replace(str(root()), ""))


def test_reads_packed_modules():
    module, = ktap.fetch("vm/kernel", "6.1").glob("root/usr/lib/debug/**/grace.ko")
    want = ktap.tool("plan", "-k", module, "locks_end_grace").stdout
    for packer in "gzip", "xz", "zstd":
        (root() / "grace.ko").write_bytes(
            ktap.run(packer, "-c", module, text=False).stdout)
        ktap.eq(inside(TOOL, "plan", "-k", "grace.ko", "locks_end_grace"), want,
                packer)


def test_library_counts_calls():
    inside(TOOL, "calls", "-o", "calls.json", "--", "/program")
    ktap.eq(calls(root() / "calls.json"), {"main": 1, "remove_one": UNLINKS})


def test_bpf_counts_a_kernel_functions_calls():
    out = root().parent
    ktap.run(ktap.TOP / "selftests/vm/run", "--no-build", "--out", out,
             "--timeout", 120, "--", "sh", "-c", RECORD, timeout=None)
    for name in "bare", "debug":
        ktap.eq(calls(out / f"{name}.json"), {"do_unlinkat": UNLINKS}, name)
    function, = json.loads((out / "debug.json").read_text())["functions"]
    ktap.eq(function["file"], "fs/namei.c")
    hits = [line.get("hits") for line in function["lines"]]
    ktap.check(hits.count(UNLINKS) >= 5, f"few lines ran in each call: {hits}")
    ktap.eq((out / "tainted").read_text(), "0\n", "the kernel's taint")


ktap.main()
