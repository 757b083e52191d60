#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Suspend, hibernate, kexec and crash, with probes just outside the denylist."""

import os
import re
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import arm_untraced
import ktap
import plan_everything
from ktap import check

RUN = ktap.TOP / "selftests/vm/run"
# The callers of the refused code, and what they call just before and after it.
NEIGHBOURS = """
    state_store pm_suspend suspend_devices_and_enter acpi_suspend_enter
    x86_acpi_suspend_lowlevel acpi_enter_sleep_state_prep acpi_leave_sleep_state
    acpi_hw_disable_all_gpes acpi_hw_register_write acpi_write_bit_register
    syscore_suspend syscore_resume save_processor_state native_store_tr
    native_read_msr_safe native_read_cr0 native_set_ldt
    initialize_tlbstate_and_flush fpu__resume_cpu tsc_verify_tsc_adjust
    tsc_restore_sched_clock_state perf_restore_debug_store
    hibernate hibernation_restore swsusp_arch_resume relocate_restore_code
    hibernate_resume_nonboot_cpu_disable freeze_secondary_cpus
    thaw_secondary_cpus native_cpu_disable cpuhp_report_idle_dead idle_task_exit
    native_load_sp0 x2apic_setup fpu__init_cpu rcu_cpu_starting
    __do_sys_reboot kernel_restart_prepare migrate_to_reboot_cpu machine_shutdown
    native_machine_shutdown native_stop_other_cpus disable_local_APIC
    lapic_shutdown restore_boot_irq_mode clear_IO_APIC hw_breakpoint_disable
    sysrq_handle_crash panic machine_crash_shutdown native_machine_crash_shutdown
    crash_smp_send_stop nmi_shootdown_cpus kdump_nmi_callback crash_save_cpu
    crash_save_vmcoreinfo
""".split()
SECOND_INIT = """#!/busybox sh
/busybox mount -t devtmpfs dev /dev
echo "the second kernel runs" >/dev/ttyS1
echo "status 0 tainted 0" >/dev/ttyS3
/busybox reboot -f
"""


def prepare(kernel):
    """A directory with the plan, and with a kernel to go on to."""
    out, root = ktap.scratch(), ktap.scratch()
    bodies = arm_untraced.plan_bodies(
        plan_everything.debug_files(kernel)["vmlinux"], NEIGHBOURS)
    check(len(bodies) >= 0.9 * len(NEIGHBOURS), "few functions have a plan: not "
          f"{set(NEIGHBOURS) - {body.name for body in bodies}}")
    (out / "plan").write_text(arm_untraced.plan_of(bodies))
    shutil.copy(ktap.fetch("vm/kernel", kernel) / "vmlinuz", out)
    shutil.copy("/bin/busybox", root)
    (root / "dev").mkdir()
    (root / "init").write_text(SECOND_INIT)
    (root / "init").chmod(0o755)
    ktap.run("sh", "-c", f"find . | cpio -o -H newc >{out}/initrd", cwd=root)
    return out


def in_guest(kernel, *steps, options=()):
    done = ktap.run(
        RUN, "--kernel", kernel, "--out", prepare(kernel), "--one-thread", *options,
        "--append", "rcupdate.rcu_expedited=1 crashkernel=192M "
        "hibernate=nocompress", "--", "/usr/bin/python3",
        ktap.TOP / "selftests/soak/arm_power_guest.py", *steps,
        status=None, timeout=None)
    ktap.note(done.stdout)
    return done


def suspend(kernel):
    done = in_guest(kernel, "suspend", options=["--seabios"])
    check(done.returncode == 0, done.stderr)


def hibernate_and_kexec(kernel):
    done = in_guest(kernel, "hibernate", "kexec")
    check(done.returncode == 0, done.stderr)
    ktap.contains(done.stdout, "the second kernel runs")


def crash(kernel):
    """The runner reports the panic, which must be the one that was asked for."""
    done = in_guest(kernel, "crash")
    check(re.search(r"Kernel panic.*|$", done.stderr)[0].strip().endswith(
        "sysrq triggered crash"), done.stderr)
    ktap.contains(done.stdout, "the second kernel runs")
    os.unlink(re.search(r"its log is (\S+)", done.stderr)[1])


def test_6_1_suspend():
    suspend("6.1")


def test_6_1_hibernate_and_kexec():
    hibernate_and_kexec("6.1")


def test_6_1_crash():
    crash("6.1")


def test_6_12_suspend():
    suspend("6.12")


def test_6_12_hibernate_and_kexec():
    hibernate_and_kexec("6.12")


def test_6_12_crash():
    crash("6.12")


if __name__ == "__main__":
    ktap.main()
