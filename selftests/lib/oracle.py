# SPDX-License-Identifier: GPL-2.0-only
"""Judges kernel plans by what binutils says, with none of the planner's code."""

import collections
import math
import os
import re
import struct
import urllib.parse

import ktap

MODULE_ADDRESS = 0xffffffffa0000000
IMPORTS_ADDRESS = 0xffffffff90000000
JUMP_BYTES = 5
LKGS = bytes.fromhex("f20f00")
RESYNC_BYTES = 128
# Ranges that are nearer than this share one run of objdump.
GAP_BYTES = 1 << 18

# The code after a call of one of these belongs to some other path.
NORETURN = re.compile(
    r"(__)?(stack_chk_fail|fortify_panic|v?panic|do_exit|do_group_exit|"
    r"do_task_dead|make_task_dead|kthread_exit|\w+_and_exit|usercopy_abort|"
    r"cpu_startup_entry|rewind_stack_and_make_dead|stop_this_cpu|mce_panic|"
    r"machine_real_restart|\w*play_dead|arch_cpu_idle_dead|\w+_self_stop|"
    r"reiserfs_panic|ubsan_handle_builtin_unreachable|xen_cpu_bringup_again|"
    r"\w*ghcb_terminate|sev_es_terminate|snp_abort|cpu_bringup_and_idle|"
    r"ia32_sys_exit\w*|x64_sys_exit\w*|rest_init|start_kernel|hv_crash_\w+)$")

Insn = collections.namedtuple("Insn", "code word target")
Symbol = collections.namedtuple("Symbol", "name address size section")

INSN = re.compile(
    r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t(?:(?:cs|ds|notrack|bnd|repz) )*(\S+)"
    r"(?: +([0-9a-f]{16}) <)?", re.M)
SYMBOL = re.compile(
    r"^([0-9a-f]{16}) .{6}(.) (\S+)\t([0-9a-f]{16}) (?:\.\w+ )?(\S+)$", re.M)
MISPLACED_CALL = re.compile(r"no probe fits before a call of .* in line (\d+)")


def stem(name):
    return name.partition(".")[0]


def link(module):
    """Let ld give a module's sections, and what it imports, addresses."""
    work = ktap.scratch()
    imports = ktap.run("nm", "-u", "-j", module).stdout.split()
    (work / "script").write_text(
        "".join(f'"{name}" = {IMPORTS_ADDRESS + 16 * i:#x};\n'
                for i, name in enumerate(imports)) +
        f"SECTIONS {{ . = {MODULE_ADDRESS:#x}; }}\n")
    ktap.run("ld", "-T", work / "script", "-e", "0", "--unique", "-o",
             work / "linked", module, timeout=600)
    return work / "linked"


class Binary:
    """A vmlinux or a module."""

    def __init__(self, path):
        self.is_module = str(path).endswith(".ko")
        self.path = link(path) if self.is_module else path
        # That of binutils 2.40 misses the inlined calls in clang's DWARF 5.
        comment = ktap.run("readelf", "-p", ".comment", path).stdout
        clang = re.search(r"clang version (\d+)", comment)
        self.addr2line = f"llvm-addr2line-{clang[1]}" if clang else "addr2line"
        self.named = collections.defaultdict(list)
        self.functions, self.noreturn, self.fentry = [], set(), None
        for address, kind, section, size, name in SYMBOL.findall(
                self._objdump("-t")):
            symbol = Symbol(name, int(address, 16), int(size, 16), section)
            self.named[name].append(symbol)
            if kind == "F" and not name.startswith(("__pfx_", "__cfi_")):
                self.functions.append(symbol)
            if NORETURN.match(stem(name)):
                self.noreturn.add(symbol.address)
            if name == "__fentry__":
                self.fentry = symbol.address
        self.starts = {symbol.address for symbols in self.named.values()
                       for symbol in symbols if ".cold" not in symbol.name}
        self.not_callees = {self.fentry} | {
            symbol.address for symbol in self.named["__x86_return_thunk"]}
        self.functions.sort(key=lambda symbol: symbol.address)
        self.sections = {
            name: (int(address, 16), int(size, 16), int(offset, 16))
            for name, size, address, offset in re.findall(
                r"^ *\d+ (\S+) +(\w+) +(\w+) +\w+ +(\w+) .*\n.*CONTENTS, ALLOC",
                self._objdump("-h"), re.M)}
        self._read_tables()

    def _objdump(self, *options):
        return ktap.run("objdump", *options, self.path, timeout=3600).stdout

    def _table(self, section, layout, marks=None):
        """Yield the address and the fields of each entry."""
        marks = marks or section
        if section in self.sections:
            start, size, _ = self.sections[section]
        elif self.named.get(f"__start_{marks}"):
            start = self.named[f"__start_{marks}"][0].address
            size = self.named[f"__stop_{marks}"][0].address - start
        else:
            return
        for address, length, offset in self.sections.values():
            if address <= start < address + length:
                with open(self.path, "rb") as file:
                    data = os.pread(file.fileno(), size,
                                    offset + start - address)
                for i, fields in enumerate(struct.iter_unpack(layout, data)):
                    yield start + i * struct.calcsize(layout), fields

    def _jump_labels(self):
        """RHEL 8's table starts with a kernel address, others with distances."""
        _, (first,) = next(self._table("__jump_table", "<Q"), (0, (0,)))
        if first >> 32 == 0xffffffff:
            return [pair for _, pair in self._table("__jump_table", "<QQ8x")]
        return [(at + code, at + 4 + target) for at, (code, target)
                in self._table("__jump_table", "<ii8x")]

    def _read_tables(self):
        """Find the edges that no instruction shows, and what kprobes refuses."""
        self.hidden = collections.defaultdict(list)
        self.refused, self.detours, self.warnings = {}, {}, set()
        for code, target in self._jump_labels():
            self.hidden[code].append(target)
            self.refused[code] = "a jump label"
        for at, (code, target) in self._table("__ex_table", "<ii4x"):
            self.hidden[at + code].append(at + 4 + target)
        if ".altinstr_aux" in self.sections:
            # A test of a CPU feature goes there and back, until it is patched.
            start, size, _ = self.sections[".altinstr_aux"]
            aux = list(self._decode(start, start + size).items())
            for (at, _), (_, yes), (_, no) in zip(aux, aux[1:], aux[2:]):
                self.detours[at] = yes.target, no.target
        for at, (code, flags) in self._table("__bug_table", "<i6xH"):
            self.refused[at + code] = "a BUG or WARN"
            if flags & 1:
                self.warnings.add(at + code)
        for at, (code,) in self._table(".static_call_sites", "<i4x",
                                       "static_call_sites"):
            self.refused[at + code] = "a static call"

    def disassemble(self, ranges):
        merged, insns = [], {}
        for start, end in sorted(ranges):
            if merged and start < merged[-1][1] + GAP_BYTES:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        for start, end in merged:
            insns |= self._decode(start, end)
        # objdump 2.40 takes the four bytes of LKGS for three, and loses step.
        for address in [a for a, insn in insns.items() if insn.code == LKGS]:
            if insns[address].code == LKGS and address + len(LKGS) in insns:
                code = LKGS + insns[address + len(LKGS)].code[:1]
                insns[address] = Insn(code, "lkgs", None)
                after = address + len(code)
                insns |= {a: insn for a, insn in
                          self._decode(after, after + 2 * RESYNC_BYTES).items()
                          if a < after + RESYNC_BYTES}
        return insns

    def _decode(self, start, end):
        text = self._objdump("-dz", "--insn-width=15",
                             f"--start-address={start:#x}",
                             f"--stop-address={end:#x}")
        return {int(address, 16): Insn(bytes.fromhex(code), word,
                                       target and int(target, 16))
                for address, code, word, target in INSN.findall(text)}

    def frames(self, addresses):
        """Map addresses to (function, file, line), the outermost first."""
        text = ktap.run(self.addr2line, "-afis", "-e", self.path, timeout=3600,
                        input="".join(f"{a:#x}\n" for a in addresses)).stdout
        frames = {}
        for answer in ("\n" + text).split("\n0x")[1:]:
            address, rest = answer.split("\n", 1)
            frames[int(address, 16)] = [
                (stem(name), file, int(line)) for name, file, line in
                re.findall(r"(.*)\n(.*):(\d+).*\n?", rest)][::-1]
        return frames


class Plan:
    """One function's plan, with addresses."""

    def __init__(self, text, binary):
        self.binary, self.faults = binary, []
        self.codes, self.rows, self.sites = [], [], []
        self.warned, self.calling, self.lookups = set(), set(), set()
        for line in text.splitlines():
            keyword, *words = line.split()
            if keyword == "path":
                continue
            fields = dict(word.split("=", 1) for word in words)
            if keyword == "function":
                self.function = fields
                self.first_line = int(fields.get("line", 0))
                self.end_line = math.inf
                self.name = urllib.parse.unquote(fields["name"])
            elif keyword == "note":
                text = urllib.parse.unquote(fields["text"])
                self.warned.update(map(int, MISPLACED_CALL.findall(text)))
            elif keyword == "callee":
                self.calling.add(int(self.rows[-1].get("line", 0)))
            elif keyword == "code":
                self.codes.append(self._locate(fields))
            elif keyword == "row":
                self.rows.append(fields)
            elif keyword == "site":
                fields["does"] = fields.get("does", "").split(",")
                self.sites.append(fields | {"places": []})
            elif keyword == "at":
                code = self.codes[int(fields["code"])]
                self.sites[-1]["places"].append(fields | {
                    "code": code,
                    "address": code.address + int(fields["offset"], 0)})

    def _locate(self, fields):
        anchors = self.binary.named[fields.get("anchor", fields["symbol"])]
        address = anchors[0].address + int(fields.get("delta", "0"), 0)
        code = Symbol(fields["symbol"], address, int(fields["size"], 0),
                      anchors[0].section)
        if len(anchors) != 1 and not self.binary.is_module:
            self.faults.append(f"the anchor of {code.name} is not unique")
        self.lookups.add(anchors[0].address + int(fields.get("inside", "1")))
        if code not in self.binary.named[code.name]:
            self.faults.append(f"there is no symbol {code}")
        return code

    def _fault(self, address, what):
        for code in self.codes:
            if code.address <= address < code.address + code.size:
                address = f"{code.name}+{address - code.address:#x}"
                break
        self.faults.append(f"{address}: {what}")

    def decode(self, insns):
        """Keep the instructions of the plan's codes, each with its code."""
        self.insns = {}
        for code in self.codes:
            address = code.address
            while address < code.address + code.size and address in insns:
                self.insns[address] = insns[address], code
                address += len(insns[address].code)
        for address in self.lookups & self.insns.keys():
            self._fault(address, "the look-up's probe would be accepted")

    def calls(self):
        """The calls and tail jumps, but for those of the function's own parts."""
        skip = {code.address for code in self.codes if ".part." in code.name}
        skip |= self.binary.not_callees
        return [address for address, (insn, _) in self.insns.items()
                if insn.target not in skip and (
                    insn.word == "call" or insn.word[0] == "j" and
                    insn.target not in self.insns and
                    insn.target in self.binary.starts)]

    def _unseen_targets(self):
        """Where branches land that kprobes overlooks when it makes a jump."""
        targets = set()
        for address, (insn, code) in self.insns.items():
            targets.update(self.binary.hidden.get(address, ()))
            if (insn.word[0] == "j" and insn.target in self.insns and
                    self.insns[insn.target][1] != code):
                targets.add(insn.target)
        return targets

    def _place_fault(self, site, place, unseen):
        address = place["address"]
        insn, code = self.insns.get(address, (None, None))
        if code != place["code"]:
            return "is not an instruction of the function"
        if not re.fullmatch(place["bytes"].replace("?", "."), insn.code.hex()):
            return f"is {insn.code.hex()}, not {place['bytes']}"
        if insn.code[0] == 0x2e and insn.word == "call":
            return "is a call with a CS prefix"
        if address in self.binary.refused and place is site["places"][0]:
            if "entry" not in site["does"]:
                return f"is {self.binary.refused[address]}"
        if "entry" in site["does"]:
            skipped = address - code.address
            if ".cold" in code.name or (skipped and (
                    skipped != 4 or
                    self.insns[code.address][0].word != "endbr64")):
                return "is no entry, but would get a return probe"
        if ("nojump" not in place and insn.target != self.binary.fentry and
                address + JUMP_BYTES <= code.address + code.size):
            if unseen.intersection(range(address + 1, address + JUMP_BYTES)):
                return "may become a jump that covers a branch target"
        return None

    def check_places(self):
        unseen = self._unseen_targets()
        for site in self.sites:
            for place in site["places"]:
                if fault := self._place_fault(site, place, unseen):
                    self._fault(place["address"], fault)
        return sum(len(site["places"]) for site in self.sites)

    def _successors(self, address):
        insn, _ = self.insns[address]
        after = list(self.binary.hidden.get(address, ()))
        ends = (insn.word in ("jmp", "ret", "int3", "ljmp", "iretq", "lretq") or
                insn.word == "call" and insn.target in self.binary.noreturn or
                insn.word == "ud2" and address not in self.binary.warnings)
        if insn.word[0] == "j" or insn.word.startswith("loop"):
            after += self.binary.detours.get(insn.target, [insn.target])
        if not ends or insn.word == "jmp" and address in self.binary.hidden:
            after.append(address + len(insn.code))
        return [next for next in after if next in self.insns and
                (next != self.insns[next][1].address or
                 ".cold" in self.insns[next][1].name and
                 next != address + len(insn.code))]

    def _rows_at(self):
        """The rows in which a call can be, just before each instruction runs."""
        sites = {site["places"][0]["address"]: site for site in self.sites}
        rows = collections.defaultdict(set)
        work = [(address, None) for address, site in sites.items()
                if "entry" in site["does"]]
        while work:
            address, row = work.pop()
            row = sites.get(address, {}).get("row", row)
            if row not in rows[address]:
                rows[address].add(row)
                work += [(next, row) for next in self._successors(address)]
        return rows

    def _own_lines(self, frames):
        """The lines to which the innermost of these frames may be charged.

        A part or a recursion can be inlined into the function itself. So can
        its real body, where a macro such as SYSCALL_DEFINE makes a wrapper.
        """
        lines, wrapped = set(), True
        for name, file, line in frames:
            if not wrapped and name != frames[0][0]:
                break
            # binutils 2.40 names the wrong file for code from trace headers.
            own = (file == os.path.basename(self.function["file"]) or
                   name == self.name and line == self.first_line)
            wrapped = own and line == self.first_line
            if not line:
                return set()
            # Merged code has line 0, or that of another function.
            if own and self.first_line <= line < self.end_line or any(
                    os.path.basename(row.get("file", "")) == file
                    for row in self.rows):
                lines.add(line)
        return lines

    def check_calls(self, frames):
        """Count the calls by where their time goes."""
        counts = collections.Counter()
        if (self.faults or "file" not in self.function or
                "nodebug" in self.function or
                any("copy" in site for site in self.sites)):
            return counts
        reached = self._rows_at()
        for address in self.calls():
            lines = self._own_lines(frames[address])
            if not lines or address not in reached:
                counts["calls with no line of their own" if not lines else
                       "calls that no direct branch leads to"] += 1
                continue
            got = {int(self.rows[int(row)].get("line", 0)) if row else 0
                   for row in reached[address]}
            if (got <= lines and not lines & self.calling and
                    self.insns[address][0].word == "call"):
                self._fault(address, f"line {sorted(got)} names no callee")
            elif got <= lines:
                counts["calls on their own line"] += 1
            elif lines & self.warned:
                counts["calls on another line, with a warning"] += 1
            else:
                self._fault(address, f"the call on line {sorted(lines)} is "
                                     f"charged to {sorted(got)}")
        return counts


def find_ends(plans):
    """Each function ends, at the latest, where the next in its file starts."""
    starts = collections.defaultdict(set)
    for plan in plans:
        starts[plan.function.get("file")].add(plan.first_line)
    for plan in plans:
        plan.end_line = min((line for line in starts[plan.function.get("file")]
                             if line > plan.first_line), default=math.inf)
