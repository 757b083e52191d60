# SPDX-License-Identifier: GPL-2.0-only
"""Build and plan, outside the guest, what the measurements need."""

import functools
import hashlib
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

from measure import VALUE_OPTIONS
from peers import run

HERE = pathlib.Path(__file__).resolve().parent
TOP = HERE.parents[1]
VM = TOP / "selftests/vm"
BUILD = (TOP / os.environ.get("O", "build")).resolve()
TOOL = BUILD / "linetimes"
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or
                     pathlib.Path.home() / ".cache") / "linetimes/bench"
SYSTEMTAP = pathlib.Path("/usr/share/systemtap")
PLAN_OPTIONS = {"": [], "sparse": ["--sparse"], "whole": ["--lines", "none"],
                "copy": ["--engine=copy"], **VALUE_OPTIONS}

# With vfs_read, about ten times its probes. None runs while that is timed.
CROWD = ["do_mmap", "do_unlinkat", "do_rmdir"]


def cost_of(*argv, **options):
    """Run a command; return its CPU seconds and its peak megabytes."""
    with tempfile.NamedTemporaryFile("r") as figures:
        subprocess.run(["time", "-f", "%U %S %M", "-o", figures.name, *argv],
                       check=True, **options)
        user_s, system_s, peak_kb = map(float, figures.read().split())
    return user_s + system_s, peak_kb / 1024


def link(name, target):
    name.unlink(missing_ok=True)
    name.symlink_to(target)


class Bench:
    """A directory of things prepared for a test kernel, or the running one."""

    def __init__(self, kernel=None):
        self.kernel = kernel
        self.work = BUILD / f"bench-{kernel or 'machine'}"
        self.work.mkdir(parents=True, exist_ok=True)
        if kernel:
            directory = pathlib.Path(run(VM / "kernel", kernel).strip())
            self.root = directory / "root"
            self.release = (directory / "release").read_text().strip()
        else:
            self.root, self.release = pathlib.Path("/"), os.uname().release
        self.debug = self.root / "usr/lib/debug/lib/modules" / self.release

    @functools.cache
    def programs(self):
        if self.kernel:
            run("make", "-s", "-C", TOP / "userspace", f"O={BUILD}")
            run(VM / "build", "--no-fixtures", self.kernel)
            module = BUILD / f"kmod-{self.kernel}/linetimes.ko"
            kbuild = [VM / "kmake", self.kernel]
        else:
            run("make", "-s", "-C", TOP)
            module = TOP / "linetimes.ko"
            kbuild = ["make", "-C", f"/lib/modules/{self.release}/build"]
        link(self.work / "linetimes", TOOL)
        link(self.work / "linetimes.ko", module)
        for name in "Kbuild", "lt_floor.c", "lt_subject.c":
            link(self.work / name, HERE / name)
        run(*kbuild, "-s", f"M={self.work}", "CONFIG_DEBUG_INFO_BTF_MODULES=",
            "modules")
        run("cc", "-O2", "-g", "-Wall", "-Werror", "-pthread", "-o",
            self.work / "workload", HERE / "workload.c")

    def targets(self, name):
        """The arguments that tell linetimes where a plan's functions are."""
        if name == "user_lines":
            return [f"{self.work}/workload:{name}"]
        if name == "subject":
            return ["-k", self.work / "lt_subject.ko", "lt_subject:subject"]
        if name == "nfsd4_open":
            file, targets = "kernel/fs/nfsd/nfsd.ko", [f"nfsd:{name}"]
        else:
            functions = ["vfs_read", *CROWD] if name == "crowd" else [name]
            file, targets = "vmlinux", [f"kernel:{f}" for f in functions]
        return ["-k", self.debug / file, *targets] if self.kernel else targets

    @functools.cache
    def plan(self, name):
        self.programs()
        function, _, mode = name.partition("-")
        with open(self.work / f"{name}.plan", "w") as plan:
            cost = cost_of(TOOL, "plan", *PLAN_OPTIONS[mode],
                           *self.targets(function), stdout=plan)
        (self.work / f"{name}.plan.cost").write_text(json.dumps(cost))

    def stap_runtime(self, directory):
        """A copy that knows what stable kernels renamed after SystemTap 4.8."""
        runtime = shutil.copytree(SYSTEMTAP / "runtime", directory / "runtime")
        header = (self.root / "lib/modules" / self.release /
                  "source/include/linux/task_work.h")
        if header.exists() and "task_work_cancel_func" in header.read_text():
            run("sed", "-i", runtime / "stp_task_work.c", "-E", "-e",
                r's/([&"]task_work_cancel)([)"])/\1_func\2/')
        return runtime

    def compile_stap(self, module, where, function):
        print(f"compiling linetimes.stp for {function}", file=sys.stderr)
        # SystemTap would look for a program under the system root too.
        sysroot = [f"--sysroot={self.root}", "-r", self.release]
        if where.startswith("process"):
            sysroot = ["-r", self.root / "lib/modules" / self.release / "build"]
        with tempfile.TemporaryDirectory() as name:
            directory = pathlib.Path(name)
            cost = cost_of(
                "stap", "-p4", "-w", *sysroot, "-m", module.stem,
                "-R", self.stap_runtime(directory), "-DSTP_NO_OVERLOAD",
                SYSTEMTAP / "examples/profiling/linetimes.stp", where, function,
                cwd=directory, stdout=subprocess.DEVNULL,
                env={**os.environ, "SYSTEMTAP_DIR": name})
            module.parent.mkdir(parents=True, exist_ok=True)
            module.with_suffix(".ko.cost").write_text(json.dumps(cost))
            shutil.move(directory / module.name, module)

    @functools.cache
    def stap(self, function):
        if self.kernel not in (None, "6.1"):
            return
        where = 'module("nfsd")' if function == "nfsd4_open" else "kernel"
        directory = CACHE / self.release
        if function == "user_lines":
            program = self.work / "workload"
            where = f'process("{program}")'
            directory /= hashlib.sha256(bytes(program) +
                                        program.read_bytes()).hexdigest()[:12]
        module = directory / f"stap_{function}.ko"
        if not module.exists():
            self.compile_stap(module, where, function)
        for path in module, module.with_suffix(".ko.cost"):
            link(self.work / path.name, path)
