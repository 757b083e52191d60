#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Check kmod/probes/denylist.c against the machine code of each test kernel.

A window is a stretch of execution in which a probe would do harm, mostly
because the CPU cannot take a trap. This follows the jumps, direct calls and
paravirt calls in each window, and requires that all it reaches is refused.
Unlike a guest, it also sees the paths for hardware that QEMU does not emulate.

"VMLINUX=FILE trapless.py named" checks some other kernel.
"""

import bisect
import collections
import ctypes
import functools
import itertools
import os
import re
import struct
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
import oracle
import plan_everything
from oracle import stem

# A window opens at the start of each of the functions `roots` or, with `after`,
# behind their instructions that match it. It closes at the root's return, or
# behind an instruction that matches `until`. A call reads as "call NAME".
Window = collections.namedtuple("Window", "roots after until",
                                defaults=(None, None))
WINDOWS = {
    "a CPU starts": Window(
        "secondary_startup_64 secondary_startup_64_no_verify start_cpu0 "
        "common_startup_64 soft_restart_cpu start_secondary",
        until="call cpu_init_exception_handling"),
    "the GS base is reloaded": Window(
        "load_percpu_segment switch_to_new_gdt switch_gdt_and_percpu_base "
        "asm_load_gs_index"),
    "a CPU is dead": Window(
        "native_play_dead sev_es_play_dead acpi_mp_play_dead resume_play_dead "
        "hlt_play_dead mwait_play_dead acpi_idle_play_dead intel_idle_enter_dead",
        until="call (start_cpu0|soft_restart_cpu)"),
    "a CPU has reported its death": Window(
        "play_dead_common", after="call (cpu_report_death|cpuhp_ap_report_dead)"),
    "a CPU is stopped": Window(
        "stop_this_cpu crash_nmi_callback",
        after="wbinvd|call native_wbinvd|lock decl"),
    "the machine wakes up": Window(
        "wakeup_long64 restore_registers restore_processor_state",
        until="ltr"),
    "the image is restored": Window(
        "hibernation_snapshot create_image",
        after="call swsusp_arch_suspend",
        until="ltr|call restore_processor_state"),
    "the image replaces the kernel": Window("restore_image core_restore_code"),
    "a trap is entered or left": Window(
        "irqentry_nmi_enter irqentry_nmi_exit poke_int3_handler rcu_nmi_enter "
        "rcu_nmi_exit printk_nmi_enter printk_nmi_exit"),
    "kexec begins": Window(
        "machine_kexec", after=r"mov %\w+,%gs$|call load_segments",
        until="call relocate_kernel|call __x86_indirect_"),
}

# Reports of errors, after which the machine is lost anyway, and tracepoints.
NOT_FOLLOWED = re.compile(
    r"_?printk|__warn_printk|panic|__stack_chk_fail|__fortify_panic|"
    r"fortify_panic|dump_stack|__dynamic_pr_debug|__SCT__WARN_trap|"
    r"kasan_report|__ubsan_\w+|do_trace_\w+|__traceiter_\w+|__SCT__tp_func_\w+|"
    r"__printk_ratelimit|debug_locks_off|__fentry__|"
    # Lockdep can reach a thousand functions. safety.md states this limit.
    r"trace_hardirqs_\w+|lockdep_\w+|"
    # No window allows preemption, and the second does nothing in a trap.
    r"\w*preempt_schedule\w*|__rcu_irq_enter_check_tick|"
    # A dying CPU calls this while the CPU that removes it still waits.
    r"idle_task_exit")
# Labels that kallsyms never prefers to a function's name.
NO_NAME = re.compile(r"__pfx_|__cfi_|_\w*text$|__\w+_(start|end)$|\.")

LINE = re.compile(r"^ *([0-9a-f]+):\t(?:(?:cs|ds|notrack|bnd|repz) )*(.*)", re.M)
DIRECT = re.compile(r"(call|j\w+) 0x(\w+)$")
THROUGH_MEMORY = re.compile(r"(call|jmp) \*(?:0x\w+\(%rip\) # )?0x(\w+)$")
LAST = re.compile(r"(l?ret|iret|l?jmp|int3|sysret)")


class Binary(oracle.Binary):
    """Also reads the oldest and the newest kernels, whose tables differ."""

    def _table(self, section, layout, marks=None):
        if section == "__bug_table":
            return ()
        if section == "__jump_table" and self.has_absolute_jump_table():
            return ((at, (code - at, target - at - 4)) for at, (code, target)
                    in super()._table(section, "<QQ8x"))
        return super()._table(section, layout, marks)

    def has_absolute_jump_table(self):
        return any(upper == -1 for _, (upper,) in itertools.islice(
            super()._table("__jump_table", "<4xi"), 1))


class Kernel:
    def __init__(self, path):
        self.binary = Binary(path)
        self.entries = {symbol.address for symbol in self.binary.functions}
        self.names = collections.defaultdict(list)
        for name, symbols in self.binary.named.items():
            for symbol in symbols:
                if "text" in symbol.section or symbol.section == ".altinstr_aux":
                    self.names[symbol.address].append(name)
                if name.startswith(("__pfx_", "__cfi_")):
                    self.entries.add(symbol.address)
        self.starts = sorted(self.names)
        self.scratch = ktap.scratch() / "code"

    def read(self, address, size):
        with open(self.binary.path, "rb") as file:
            return next((os.pread(file.fileno(), size, offset + address - start)
                         for start, length, offset in self.binary.sections.values()
                         if start <= address < start + length), b"")

    def start_of(self, address):
        return self.starts[bisect.bisect(self.starts, address) - 1]

    def name_at(self, address):
        names = self.names[self.start_of(address)]
        return stem(min(names, key=lambda name: (bool(NO_NAME.match(name)),
                                                 len(name))))

    def paravirt_target(self, slot):
        """What the slot holds on hardware, if it is one of pv_ops."""
        for name, symbols in self.paravirt_tables():
            if 0 <= slot - symbols[0].address < symbols[0].size:
                return struct.unpack("Q", self.read(slot, 8))[0]
        return None

    @functools.cache
    def paravirt_tables(self):
        return [item for item in self.binary.named.items()
                if re.fullmatch(r"pv_\w*ops\w*", item[0]) and item[1]]

    @functools.cache
    def decode(self, start):
        """Map the addresses of one symbol to (text, target, next address)."""
        end = self.starts[bisect.bisect(self.starts, start)]
        self.scratch.write_bytes(self.read(start, end - start))
        lines = LINE.findall(ktap.run(
            "objdump", "-Dz", "-b", "binary", "-m", "i386:x86-64",
            "--no-show-raw-insn", f"--adjust-vma={start:#x}", self.scratch).stdout)
        addresses = [int(address, 16) for address, _ in lines]
        insns = {}
        for address, following, (_, text) in zip(addresses,
                                                 [*addresses[1:], end], lines):
            text, target = " ".join(text.split()), None
            if found := DIRECT.match(text):
                target = int(found[2], 16)
            elif found := THROUGH_MEMORY.match(text):
                target = self.paravirt_target(int(found[2], 16))
            if target:
                text = f"{found[1]} {self.name_at(target)}"
            insns[address] = text, target, following
        return insns


class Walk:
    """`reached` maps the start of each symbol in a window to who led there."""

    def __init__(self, kernel, window):
        self.kernel, self.reached, self.returns = kernel, {}, {}
        self.until = window.until
        for name, symbols in kernel.binary.named.items():
            if stem(name) in window.roots.split() and ".cold" not in name:
                for symbol in symbols:
                    self.open(symbol.address, window.after)

    def open(self, root, after):
        if not after:
            self.follow(root, root)
            return
        for text, _, following in self.kernel.decode(root).values():
            if re.match(after, text):
                self.follow(following, root)

    def call(self, target, caller):
        """Whether the function can return with the window still open."""
        if target not in self.returns:
            self.returns[target] = True
            self.returns[target] = self.follow(target, caller)
        return self.returns[target] and target not in self.kernel.binary.noreturn

    def follow(self, first, caller):
        pending, seen, returns = [(first, caller)], set(), False
        while pending:
            address, source = pending.pop()
            start = self.kernel.start_of(address)
            if address in seen or address not in self.kernel.decode(start):
                continue
            seen.add(address)
            self.reached.setdefault(start, source)
            text, target, following = self.kernel.decode(start)[address]
            goes_on = not LAST.match(text)
            onward = [*self.kernel.binary.hidden.get(address, ())]
            if target and NOT_FOLLOWED.fullmatch(text.partition(" ")[2]):
                returns |= not goes_on
                goes_on &= target not in self.kernel.binary.noreturn
            elif target and text.startswith("call"):
                goes_on = self.call(target, start)
            elif target:
                onward.append(target)
            elif text.startswith("jmp *%"):
                returns = True
                onward += self.kernel.decode(start)
            else:
                returns |= text.startswith(("ret", "jmp"))
            # Only labels in assembly code are reached by running on.
            if goes_on and following not in self.kernel.entries and not (
                    self.until and re.match(self.until, text)):
                onward.append(following)
            pending += [(address, start) for address in onward]
        return returns


@functools.cache
def denylist():
    path = ktap.scratch() / "denylist.so"
    ktap.run("cc", "-shared", "-fPIC", "-o", path, ktap.TOP / "kmod/probes/denylist.c")
    lookup = ctypes.CDLL(path).lt_denylist_reason
    lookup.restype = ctypes.c_char_p
    return lambda name: lookup(b"kernel", name.encode())


def check_kernel(path, has_all_windows=False):
    """The module may be told any name of an address, so each must be listed."""
    kernel, names = Kernel(path), {}
    for what, window in WINDOWS.items():
        reached = Walk(kernel, window).reached
        if not reached:
            ktap.check(not has_all_windows, f"found no code for: {what}")
            ktap.note(f"this kernel has no code for: {what}")
        for start, source in reached.items():
            for name in kernel.names[start]:
                if not NO_NAME.match(name):
                    names.setdefault(stem(name),
                                     f"{what}, from {kernel.name_at(source)}")
    ktap.check("start_secondary" in names, "found no code that starts a CPU")
    unlisted = [name for name in names if not denylist()(name)]
    faults = [f"{target}: {names[re.search(r'(?:kernel:)?([^@]+)', target)[1]]}"
              for target, answer in plan_everything.plan(path, unlisted).items()
              if not any(words in answer.partition("\n")[0]
                         for words in plan_everything.FORBIDDEN)]
    ktap.note(f"{len(names)} names in the windows, "
              f"{len(names) - len(unlisted)} of them on the list")
    plan_everything.check(faults)


def check_test_kernel(name):
    """Debian's kernels can hibernate and kexec; those built here need not."""
    debug = ktap.fetch("vm/kernel", name) / "root/usr/lib/debug"
    check_kernel(next(path for path in debug.rglob("vmlinux*") if path.is_file()),
                 has_all_windows=name not in ("clang", "debug"))


def test_5_10():
    check_test_kernel("5.10")


def test_6_1():
    check_test_kernel("6.1")


def test_6_12():
    check_test_kernel("6.12")


def test_newest():
    check_test_kernel("newest")


def test_rt():
    check_test_kernel("rt")


def test_clang():
    check_test_kernel("clang")


def test_debug():
    check_test_kernel("debug")


if "VMLINUX" in os.environ:
    def test_named_kernel():
        check_kernel(os.environ["VMLINUX"])


if __name__ == "__main__":
    ktap.main()
