# SPDX-License-Identifier: GPL-2.0-only
"""Read a plan, and apply it to a recorded run as plan-format.md describes."""

import collections
import json
import struct
import types
import urllib.parse

import driver
import ktap

REGISTERS = ("rax rdx rcx rbx rsi rdi rbp rsp "
             "r8 r9 r10 r11 r12 r13 r14 r15").split()
Step = collections.namedtuple("Step", ["ip"] + REGISTERS)
STARTS = {"entry", "enter", "open"}


def read_trace(data):
    return [Step(*values) for values in struct.iter_unpack("17Q", data)]


def _add(function, keyword, fields):
    if keyword == "row":
        fields["callees"] = []
        fields["name"] = fields.get("label") or int(fields["line"])
        function.rows.append(fields)
    elif keyword == "callee":
        function.rows[-1]["callees"].append(fields["name"])
    elif keyword == "site":
        function.sites.append(types.SimpleNamespace(
            id=fields["id"], places=[], once=fields.get("once") == "1",
            copy=int(fields.get("copy", 0)),
            does=set(fields.get("does", "").split(",")) - {""},
            row=int(fields["row"]) if "row" in fields else None))
    elif keyword == "at":
        fields["code"] = function.codes[int(fields["code"])]
        fields["offset"] = int(fields["offset"], 0)
        function.sites[-1].places.append(fields)
    elif keyword == "path":
        function.paths[fields["from"], fields["to"]] = [
            int(row) for row in fields.get("rows", "").split(",") if row]
    elif keyword == "code":
        function.codes.append(fields)
    elif keyword == "note":
        function.notes.append(fields["text"])


def read_plan(text):
    """Return the functions of a plan."""
    functions = []
    for line in text.splitlines()[1:-1]:
        keyword, *words = line.split()
        fields = {key: urllib.parse.unquote(value) for key, value in
                  (word.split("=", 1) for word in words)}
        if keyword == "function":
            functions.append(types.SimpleNamespace(
                name=fields["name"], codes=[], rows=[], sites=[], paths={},
                notes=[], text=[line]))
        else:
            functions[-1].text.append(line)
            _add(functions[-1], keyword, fields)
    return functions


def addresses(function):
    """Map the file offset of each site's first place to the site."""
    sites = {int(site.places[0]["code"]["file_offset"], 0) +
             site.places[0]["offset"]: site for site in function.sites}
    ktap.eq(len(sites), len(function.sites), "distinct addresses")
    return sites


def _frame(place, step):
    register, _, offset = place["frame"].partition("+")
    return getattr(step, register) + int(offset)


class Replay:
    """What the module and the tool would make of one function's plan.

    `charged` counts the calls of work() by the function itself, as pairs of the
    line that made each and the row that the call was in.
    """

    def __init__(self, function, trace, work=None, number=None):
        self.function = function
        self.calls = self.unwound = self.probes = 0
        self.edges = collections.Counter()
        self.charged = collections.Counter()
        self.stack = []
        self.steps = collections.Counter()
        self.timed = collections.Counter()
        sites = addresses(function)
        for step in trace:
            if step.ip in sites:
                self._hit(sites[step.ip], step)
            if step.ip == work and step.rdi & 0xffff == number:
                self._unwind(step.rsp + 8)
                row = self.stack[-1].clock if self.stack else None
                self.charged[step.rsi & 0xffff, self._name(row)] += 1
        self._unwind(float("inf"))

    def hits(self):
        hits = collections.Counter()
        for (_, to), count in self.edges.items():
            hits[to] += count
        del hits[None]
        return hits

    def snapshot(self, number):
        """The module's lines for this function; each hit takes 1 ns."""
        return [f"function id={number} calls={self.calls}",
                *(f"row id={row} hits={hits} total_ns={hits}"
                  for row, hits in self.timed.items()),
                *(f"pair from={one} to={other} count={count}"
                  for (one, other), count in self.steps.items())]

    def _name(self, row):
        return None if row is None else self.function.rows[row]["name"]

    def _enter(self, call, rows):
        for row in rows:
            ktap.check(row != call.row, "a path repeats a row")
            self.edges[self._name(call.row), self._name(row)] += 1
            call.row = row

    def _follow(self, call, to):
        pair = call.site.id, to
        ktap.check(pair in self.function.paths,
                   f"{self.function.name}: the plan has no path {pair}")
        self._enter(call, self.function.paths[pair])

    def _end(self, unwound=False):
        call = self.stack.pop()
        self.steps[call.site.id, "return"] += 1
        if not unwound:
            self._follow(call, "return")
        self.edges[self._name(call.row), None] += 1
        self.calls += 1
        self.unwound += unwound

    def _unwind(self, frame):
        while self.stack and self.stack[-1].frames[-1] < frame:
            self._end(unwound=not self.stack[-1].tail)

    def _start(self, site, frame):
        call = types.SimpleNamespace(frames=[frame], site=site, row=None,
                                     clock=site.row, handoff=False, tail=False,
                                     passed=set())
        if site.row is not None:
            self._enter(call, [site.row])
            self.timed[site.row] += 1
        self.stack.append(call)
        return call

    def _pass(self, call, site):
        ktap.check(not (site.once and site.id in call.passed),
                   f"{self.function.name}: a call passes site {site.id} twice")
        call.passed.add(site.id)
        if site.row is None:
            return
        self._follow(call, site.id)
        ktap.eq(call.row, site.row, "the row at the end of a path")
        self.steps[call.site.id, site.id] += 1
        call.site = site
        if "mark" not in site.does:
            self.timed[site.row] += call.clock != site.row
            call.clock = site.row

    def _hit(self, site, step):
        self.probes += 1
        frame = _frame(site.places[0], step)
        self._unwind(frame)
        call = self.stack[-1] if self.stack else None
        if call and call.handoff and "part" in site.does:
            if frame != call.frames[-1]:
                call.frames.append(frame)
        elif call and call.frames[-1] != frame:
            call = None
        elif call and site.does & {"entry", "enter"}:
            self._end(unwound="entry" in site.does and not call.tail)
            call = None
        if call:
            self._pass(call, site)
        elif site.does & STARTS:
            call = self._start(site, frame)
        else:
            ktap.check("leave" in site.does,
                       f"{self.function.name}: site {site.id} has no call")
            return
        call.handoff = "handoff" in site.does
        if "leave" not in site.does:
            return
        if len(call.frames) > 1:
            call.frames.pop()
        elif "tail" in site.does:
            call.tail = True
        else:
            self._end()


def profile(replays):
    """The functions of the profile that the tool makes of up to 16 replays."""
    lines = []
    for number, replay in enumerate(replays):
        lines += replay.snapshot(number)
    lines += ["plan", "linetimes-plan version=1"]
    for replay in replays:
        lines += replay.function.text
    done = driver.run("snapshot", input="\n".join(lines + ["end"]))
    return json.loads(done.stdout)["functions"]
