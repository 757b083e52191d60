#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Bad input gets one clear message, and leaves the kernel as it was."""

import os
import pathlib
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from guest import refused
from ktap import check, eq

NOBODY = 65534


@guest.once
def good_plan(name="fix_spin"):
    return ktap.tool("plan", "--no-slide", *guest.fixtures(name)).stdout


def saved(text):
    path = ktap.scratch() / "plan"
    path.write_text(text)
    return path


def damaged(pattern, replacement):
    """The good plan, but for its last match of the pattern."""
    *_, last = re.finditer(pattern, good_plan(), re.M)
    return good_plan()[:last.start()] + replacement + good_plan()[last.end():]


def insmod_refused(*parameters, words):
    guest.unload("linetimes")
    with guest.kernel_log() as messages:
        ktap.run("insmod", guest.MODULES / "linetimes.ko", *parameters,
                 status=1)
    for word in words:
        ktap.contains("".join(messages), word, "the kernel's log")
    check(not guest.loaded("linetimes") and not guest.REPORT.parent.exists(),
          "the module has left something behind")
    eq(guest.probes(), "", "probes")


def test_unknown_name():
    refused("start", *guest.fixtures("fix_spim"),
            words=["fix_spim", "fix_spin"])


def test_module_is_not_loaded():
    guest.unload("lt_fixture")
    refused("start", "lt_fixture:fix_spin", words=["lt_fixture", "not loaded"])


def test_freed_init_code():
    refused("start", *guest.fixtures("fix_init"),
            words=["fix_init is init code", "freed"])


def test_blacklisted_function():
    refused("start", *guest.fixtures("fix_forbidden"),
            words=["fix_forbidden", "blacklist"])


def test_function_on_the_probes_own_path():
    refused("start", "kernel:ktime_get_mono_fast_ns",
            words=["ktime_get_mono_fast_ns"])


def test_live_patched_function():
    target, = guest.fixtures("fix_patched")
    with guest.live_patch():
        eq(guest.drive("fix_patched")[0], 30, "the patched function's result")
        refused("start", target, words=["fix_replacement", "lt_patch"])
        insmod_refused(f"func={target}", words=["fix_replacement", "lt_patch"])


def test_debug_file_of_another_build():
    target, = guest.fixtures("fix_spin")
    right = re.search(r"build_id=(\w+)", good_plan())[1]
    other = ktap.scratch() / "lt_fixture.ko"
    other.write_bytes((guest.MODULES / other.name).read_bytes().replace(
        bytes.fromhex(right), bytes.fromhex("12" * 20)))
    refused("start", "-k", other, target, words=[right, "12" * 20])


def test_plan_of_another_build():
    right = re.search(r"build_id=(\w+)", good_plan())[1]
    refused("start", "--plan", saved(good_plan().replace(right, "12" * 20)),
            words=[right, "12" * 20])


def test_truncated_plan():
    for length in 0, len(good_plan()) // 2, good_plan().rindex("end"):
        path = saved(good_plan()[:length])
        refused("start", "--plan", path, words=[str(path)])


def test_plans_that_disagree_with_the_live_code():
    for pattern, replacement, word in (
            (r"symbol=fix_spin.*", "symbol=fix_none size=999", "fix_none"),
            (r"(?<=symbol=fix_spin size=\d\d)\b.*", " delta=1", "not where"),
            (r" size=\w+", " size=60000", "fix_spin"),
            (r" offset=\w+", " offset=0x7fff0000", "offset"),
            (r"bytes=\S+", "bytes=0f0b", "fix_spin"),
            (r" row=\d+", " row=4000", "row")):
        refused("start", "--plan", saved(damaged(pattern, replacement)),
                words=[word])
        eq(guest.probes(), "", f"probes after {replacement}")


def test_plan_with_an_address_that_would_crash():
    listing = ktap.run("objdump", "--disassemble=fix_prefixed",
                       guest.MODULES / "lt_fixture.ko").stdout
    start = re.search(r"^(\w+) <fix_prefixed>:", listing, re.M)[1]
    plan = good_plan("fix_prefixed")
    for listed, code in ("2e e8", "2ee8????????"), ("ff d3", "ffd3"):
        call = re.search(rf"^ *(\w+):\s+{listed}", listing, re.M)[1]
        plan = guest.with_site(plan, int(call, 16) - int(start, 16), code)
    prefixed, = guest.record("--plan", saved(plan),
                             *guest.command("fix_prefixed 100")).functions
    prefixed.check_calls(100)
    eq(prefixed["probes"]["refused"], 2, "addresses that were refused")


def test_plan_with_an_entry_that_would_crash():
    whole = ktap.tool("plan", "--lines", "none",
                      *guest.fixtures("fix_empty")).stdout
    plan = re.sub(r"symbol=.*", "symbol=fix_prefixed_entry size=6 "
                  "anchor=fix_prefixed_entry delta=0", whole)
    refused("start", "--plan", saved(re.sub(r"bytes=\S+", "bytes=??", plan)),
            words=["refuses a probe at fix_prefixed_entry"])


def test_plan_with_an_entry_on_a_cold_part():
    if guest.kernel_has("CC_IS_CLANG"):
        ktap.skip("clang makes no cold parts")
    whole = ktap.tool("plan", "--lines", "none",
                      *guest.fixtures("fix_empty")).stdout
    cold, = guest.fixture_symbols("fix_cold.cold")
    refused("start", "--plan",
            saved(re.sub(r"anchor=.*", f"anchor={cold} delta=0", whole)),
            words=["is a cold part"])


def on_last_mapped_page(symbol):
    """Whether the next page is the guard page that ends each vmalloc area."""
    restrict = pathlib.Path("/proc/sys/kernel/kptr_restrict")
    before = restrict.read_text()
    # At 0, vmallocinfo hashes its addresses even for root.
    restrict.write_text("1")
    try:
        areas = pathlib.Path("/proc/vmallocinfo").read_text()
    finally:
        restrict.write_text(before)
    address = int(ktap.run("grep", "-w", symbol, "/proc/kallsyms").stdout[:16], 16)
    end, = (int(end, 16) for start, end in re.findall(r"^(\w+)-(\w+)", areas, re.M)
            if int(start, 16) <= address < int(end, 16))
    return end - address <= 2 * os.sysconf("SC_PAGE_SIZE")


def test_last_function_of_a_module():
    """It is safe only on kernels that map the module's data right after it."""
    args = "record", "-d", "0.1", *guest.fixtures("fix_last", module="lt_last")
    check(re.search(r" offset=0 .*bytes=5.\b", ktap.tool("plan", args[-1]).stdout),
          "fix_last does not start with a push")
    if on_last_mapped_page("fix_last"):
        refused(*args, words=["last code in lt_last"])
    else:
        guest.need_untraced_functions()
        guest.record(*args[1:]).function("fix_last").check_calls(0)


def test_profile_that_cannot_be_saved():
    witness = ktap.scratch() / "ran"
    refused("record", "-o", "/no/such/profile.json",
            *guest.fixtures("fix_spin"), "--", "touch", witness,
            words=["/no/such"], status=125)
    check(not witness.exists(), "the command ran")


def test_no_root():
    refused("start", *guest.fixtures("fix_spin"), words=["root"], user=NOBODY,
            cwd="/")


def test_no_debugfs():
    guest.need_module()
    target, = guest.fixtures("fix_spin")
    ktap.run("umount", "/sys/kernel/debug")
    try:
        refused("record", "-d", "0.1", target, words=["mount", "debugfs"])
    finally:
        ktap.run("mount", "-t", "debugfs", "debugfs", "/sys/kernel/debug")


def test_loading_that_modprobe_is_told_to_skip():
    guest.need_module()
    config = pathlib.Path("/run/modprobe.d/linetimes.conf")
    config.parent.mkdir(parents=True, exist_ok=True)
    guest.unload("linetimes")
    try:
        for command in "/bin/true", "/bin/false":
            config.write_text(f"install linetimes {command}\n")
            refused("start", "--plan", saved(good_plan()),
                    words=["modprobe.d", command])
    finally:
        config.unlink()


def test_insmod_with_an_unknown_name():
    target, = guest.fixtures("fix_spim")
    insmod_refused(f"func={target}", words=["fix_spim", "fix_spin"])


def test_insmod_without_its_helper():
    insmod_refused("func=vfs_read", "helper=/no/such/linetimes",
                   words=["/no/such/linetimes"])


def test_insmod_does_not_use_a_shell():
    witness = ktap.scratch() / "ran"
    guest.load("lt_fixture")
    insmod_refused(f"func=lt_fixture:x;>{witness}", words=["linetimes"])
    check(not witness.exists(), "a shell has read the parameter")


guest.main()
