# SPDX-License-Identifier: GPL-2.0-only
"""A fixture that is built with stepper.c, run once, and then planned."""

import collections
import functools
import json
import pathlib
import re
import shutil

import ktap
from placement import replay

HERE = pathlib.Path(__file__).parent


@functools.cache
def _stepper():
    path = ktap.scratch() / "stepper.o"
    ktap.run("gcc", "-O1", "-mno-red-zone", "-c", "-o", path,
             HERE / "stepper.c")
    return path


def need(compiler):
    if not shutil.which(compiler):
        ktap.skip(f"{compiler} is not installed")


class Program:
    """`works` counts the calls of work() by their two arguments.

    The functions in `targets` are planned together, which is faster.
    """

    def __init__(self, compiler, name, text=None):
        self.compiler, self.name = compiler, name
        text = text or (HERE / name).read_text()
        self.lines = text.splitlines()
        self.targets = []
        directory = ktap.scratch()
        self.path = directory / "program"
        (directory / name).write_text(text)
        command, *flags = compiler.split()
        need(command)
        ktap.run(command, "-g", *flags, "-Wl,-z,now", "-o", self.path, name,
                 _stepper(), cwd=directory)
        self.trace = replay.read_trace(ktap.run(self.path, text=False).stdout)
        symbols = {name: int(address, 16) for address, name in re.findall(
            r"^(\w+) \w (.*)", ktap.run("nm", self.path).stdout, re.M)}
        self.work = symbols["work"] - symbols["__executable_start"]
        self.works = collections.Counter(
            (step.rdi & 0xffff, step.rsi & 0xffff)
            for step in self.trace if step.ip == self.work)

    def __str__(self):
        return f"{self.name} by {self.compiler}:"

    def line_of(self, part):
        return next(number for number, text in enumerate(self.lines, 1)
                    if part in text)

    @functools.cache
    def _plan(self, names, options):
        text = ktap.tool("plan", *options,
                         *(f"{self.path}:{name}" for name in names)).stdout
        return dict(zip(names, replay.read_plan(text)))

    def plan(self, name, *options, alone=False):
        together = name in self.targets and not alone
        return self._plan(tuple(self.targets if together else [name]),
                          options)[name]

    @functools.cache
    def replay(self, name, *options, number=None, alone=False):
        try:
            return replay.Replay(self.plan(name, *options, alone=alone),
                                 self.trace, self.work, number)
        except ktap.Failure as error:
            raise ktap.Failure(f"{self} {options}: {error}") from error

    @functools.cache
    def record(self, *options):
        """The profile of each of `targets`, from a run with the copy engine."""
        path = self.path.with_name("profile.json")
        ktap.tool("record", "--engine=copy", "-o", path, *options,
                  *(f"{self.path}:{name}" for name in self.targets),
                  "--", self.path, "untraced")
        return {function["name"]: function
                for function in json.loads(path.read_text())["functions"]}
