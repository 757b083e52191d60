# SPDX-License-Identifier: GPL-2.0-only
"""Lua and SQLite, built from Debian's source so that every run does the same."""

import hashlib
import pathlib

import ktap

HERE = pathlib.Path(__file__).resolve().parent


class Project:
    def build(self, compiler, *flags):
        """The program, from the cache if it is there."""
        command = [compiler, "-g", "-w", "-fno-pie", "-no-pie", *flags,
                   *self.flags]
        version = ktap.run(compiler, "--version").stdout
        name = hashlib.sha256(f"{version}{command}".encode()).hexdigest()[:8]
        path = self.tree.parent / "builds" / name / self.name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            ktap.run(*command, *self.sources(), "-lm", "-o", f"{path}.new",
                     cwd=self.directory, timeout=1800)
            pathlib.Path(f"{path}.new").rename(path)
        return path

    def run(self, program, *wrapper, workload=None):
        """The program's output. Lua would hash its path, so it gets none."""
        with open(HERE / (workload or self.workload)) as script:
            return ktap.run(*wrapper, f"./{self.name}", *self.arguments,
                            stdin=script, cwd=program.parent,
                            timeout=600).stdout


class Lua(Project):
    name, workload, arguments = "lua", "workload.lua", ["-E", "-"]
    # Lua hashes with a random seed and with the addresses of its constants.
    flags = ["-Dluai_makeseed(L)=0", "-DSTRCACHE_N=1", "-DSTRCACHE_M=2"]

    def __init__(self):
        self.tree = ktap.fetch("soak/fetch-source", "lua5.4")
        self.directory = self.tree / "src"

    def sources(self):
        return sorted(path.name for path in self.directory.glob("*.c")
                      if path.name != "luac.c")


class SQLite(Project):
    name, workload, arguments = "sqlite", "workload.sql", []
    # With intrinsics, gcc and clang would compile different lines.
    flags = ["-I.", "-DSQLITE_CORE", "-DSQLITE_DISABLE_INTRINSIC",
             "-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"]

    def __init__(self):
        self.tree = ktap.fetch("soak/fetch-source", "sqlite3")
        self.directory = self.tree / "tsrc"
        if not (self.tree / ".target_source").exists():
            ktap.run("sh", "-c", "./configure && make .target_source",
                     cwd=self.tree, timeout=600)

    def sources(self):
        others = "shell.c", "tclsqlite.c", "geopoly.c"
        return [HERE / "sql.c"] + sorted(
            path.name for path in self.directory.glob("*.c")
            if path.name not in others)


class SQLiteShell(SQLite):
    """The same library under its own shell, in place of sql.c."""
    name, arguments = "sqlite3", ["-batch", "-init", "/dev/null"]
    flags = SQLite.flags + ["-DSQLITE_OMIT_POPEN"]

    def sources(self):
        return ["shell.c"] + super().sources()[1:]
