#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""doctor finds each fault that is planted, and its remedies work."""

import contextlib
import ctypes
import errno
import os
import pathlib
import re
import struct
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap

MODULE = guest.MODULES / "linetimes.ko"


def doctor(status=0, **options):
    return ktap.tool("doctor", status=status, **options).stdout


def finding(output, verdict, topic):
    """The text of a finding, and its remedy."""
    found = re.search(rf"^{re.escape(verdict)} +{topic} +(.*)\n"
                      r"(?: +fix: (.*))?", output, re.M)
    ktap.check(found, f"no '{verdict}' for {topic}:\n{output}")
    return found.groups()


def apply(remedy):
    ktap.run("sh", "-c", remedy.replace("sudo ", ""))


@contextlib.contextmanager
def pretending(path, content):
    """For what cannot be changed, or changed back, in a running kernel."""
    stand_in = ktap.scratch() / "file"
    stand_in.write_bytes(content)
    ktap.run("mount", "--bind", stand_in, path)
    try:
        yield
    finally:
        ktap.run("umount", path)


@contextlib.contextmanager
def pretending_directory(path, **files):
    """For files that this kernel does not have."""
    ktap.run("mount", "-t", "tmpfs", "stand-in", path)
    try:
        for name, content in files.items():
            file = pathlib.Path(path, name)
            file.parent.mkdir(exist_ok=True)
            file.write_text(content)
        yield
    finally:
        ktap.run("umount", path)


def kernel_config():
    config = pathlib.Path("/proc/config.gz")
    return config if config.exists() else guest.MODULES.parent / "build/.config"


def refuse_modules(error):
    """Have seccomp fail this process's init_module() and finit_module()."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    allow, fail = 0x7fff0000, 0x50000 | error
    code = [(load, 0, 0, 0), (jump_if_equal, 2, 0, 175), (jump_if_equal, 1, 0, 313),
            (give, 0, 0, allow), (give, 0, 0, fail)]
    buffer = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *insn) for insn in code))
    set_seccomp, mode_filter = 22, 2
    ktap.eq(ctypes.CDLL(None).prctl(set_seccomp, mode_filter, struct.pack(
        "HP", len(code), ctypes.addressof(buffer))), 0, "prctl")


def load_error(*wrapper, error=None):
    done = ktap.run(*wrapper, ktap.TOOL, "start", "vfs_read", status=1,
                    preexec_fn=error and (lambda: refuse_modules(error)))
    ktap.check(not guest.loaded("linetimes"), "it loaded the module")
    return done.stderr


def check_obstacle(cause, remedy, *wrapper, error=None):
    """doctor and the failed load must agree."""
    message = load_error(*wrapper, error=error)
    output = ktap.run(*wrapper, ktap.TOOL, "doctor", status=1).stdout
    for text in message, " ".join(finding(output, "FAIL", "module")):
        ktap.contains(text, cause)
        ktap.contains(text, remedy)
        ktap.lacks(text, "Secure Boot")


def test_a_sound_machine_is_left_alone():
    guest.unload("linetimes")
    output = doctor()
    for topic in ("kernel", "module", "helper", "debugfs", "lockdown",
                  "signature", "debug files", "probes", "engines"):
        finding(output, "ok", topic)
    ktap.check(not guest.loaded("linetimes"), "it loaded the module")


def test_the_loaded_module_is_asked():
    guest.load("linetimes")
    ktap.contains(doctor(), "matches the tool")
    with pretending("/dev/linetimes", b""):
        ktap.contains(finding(doctor(1), "FAIL", "module")[1], "rmmod")
    finding(doctor(user=65534, cwd="/"), "?", "module")


def test_a_missing_or_older_module():
    guest.unload("linetimes")
    version = ktap.tool("--version").stdout.split()[1]
    older = re.sub(r"\d", "0", version)
    with pretending(MODULE, MODULE.read_bytes().replace(
            f"version={version}".encode(), f"version={older}".encode())):
        ktap.contains(finding(doctor(1), "FAIL", "module")[0], older)
    with pretending(MODULE, b""):
        fault, remedy = finding(doctor(1), "FAIL", "module")
    ktap.contains(fault, "cannot be read")
    ktap.contains(remedy, "make install")


def test_a_module_that_only_root_can_read():
    guest.unload("linetimes")
    for path in MODULE, guest.MODULES.parent / "modules.dep.bin":
        with pretending(path, path.read_bytes()), \
             pretending("/sys/module/module/parameters/sig_enforce", b"Y\n"):
            path.chmod(0o600)
            output = doctor(user=65534, cwd="/")
        for topic in "module", "signature":
            ktap.contains(finding(output, "?", topic)[1], "sudo linetimes doctor")


def test_a_command_in_the_modules_place():
    config = pathlib.Path("/run/modprobe.d/linetimes.conf")
    config.parent.mkdir(parents=True, exist_ok=True)
    guest.unload("linetimes")
    try:
        config.write_text("install linetimes /bin/false\n")
        fault, remedy = finding(doctor(), "?", "module")
        ktap.contains(fault, "/bin/false")
        apply(remedy)
        ktap.check(guest.loaded("linetimes"), "the remedy did not load it")
    finally:
        config.unlink()


def test_root_without_the_capability():
    guest.unload("linetimes")
    check_obstacle("CAP_SYS_MODULE", "on the host", "setpriv",
                   "--bounding-set=-sys_module")


def test_modules_that_are_disabled():
    guest.unload("linetimes")
    with pretending("/proc/sys/kernel/modules_disabled", b"1\n"):
        check_obstacle("kernel.modules_disabled", "modules-load.d",
                       error=errno.EPERM)


def test_suses_modprobe_refuses_unsupported_modules():
    guest.unload("linetimes")
    shipped = pathlib.Path("/usr/lib/modprobe.d/10-unsupported-modules.conf")
    hiding = pathlib.Path("/etc/modprobe.d", shipped.name)
    later = shipped.with_name("20-allow.conf")
    for directory in shipped.parent, hiding.parent:
        directory.mkdir(exist_ok=True)
    try:
        shipped.write_text("allow_unsupported_modules 0\n"
                           "# allow_unsupported_modules 1\n")
        check_obstacle("allow_unsupported_modules",
                       "modprobe --allow-unsupported-modules", error=errno.EPERM)
        for path, text in (hiding, ""), (later, "allow_unsupported_modules 1"):
            path.write_text(text)
            doctor()
            path.unlink()
    finally:
        for path in shipped, hiding, later:
            path.unlink(missing_ok=True)


def test_suses_kernel_refuses_unsupported_modules():
    guest.unload("linetimes")
    with pretending_directory("/proc/sys/kernel", unsupported="0\n"):
        for error in errno.EPERM, errno.ENOEXEC:
            check_obstacle("SUSE", "sysctl kernel.unsupported=1", error=error)
    with pretending_directory("/proc/sys/kernel", unsupported="2\n"):
        doctor()


def test_secure_boot_is_blamed_only_when_a_signature_is_required():
    guest.unload("linetimes")
    message = load_error(error=errno.EPERM)
    ktap.contains(message, "a security policy refuses")
    ktap.lacks(message, "Secure Boot")
    ktap.contains(load_error(error=errno.ENOKEY), "Secure Boot")
    with pretending("/sys/kernel/security/lockdown", b"none [integrity]\n"):
        ktap.contains(load_error(error=errno.EPERM), "Secure Boot")


def test_selinux_confines_the_helper():
    rebuild = 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID='
    for system, enforce, confined in (("ID=fedora\nVERSION_ID=42", "1", True),
                                      ("ID=fedora\nVERSION_ID=42", "0", False),
                                      (f'{rebuild}"10.0"', "1", True),
                                      (f'{rebuild}"9.4"', "1", False)):
        with pretending("/etc/os-release", system.encode()), \
             pretending_directory("/sys/fs", **{"selinux/enforce": enforce}):
            fault, remedy = finding(doctor(), "warn" if confined else "ok", "helper")
        if confined:
            ktap.contains(fault, "SELinux")
            ktap.contains(remedy, "linetimes start")


def test_the_helper_option_is_followed():
    config = pathlib.Path("/run/modprobe.d/linetimes.conf")
    config.parent.mkdir(parents=True, exist_ok=True)
    try:
        config.write_text("options linetimes helper=/gone maxactive=9\n")
        ktap.contains(finding(doctor(), "warn", "helper")[0], "/gone:")
        config.write_text("options linetimes helper=/bin/sh\n")
        ktap.contains(finding(doctor(), "ok", "helper")[0], "/bin/sh")
    finally:
        config.unlink()


def test_a_missing_kernel_option():
    config = kernel_config()
    text = ktap.run("zcat", "-f", config).stdout
    for option in "CONFIG_KPROBES", "CONFIG_TRACEPOINTS":
        with pretending(config, text.replace(f"{option}=y\n", "").encode()):
            ktap.contains(finding(doctor(1), "FAIL", "kernel")[0], option)


def test_ftrace_that_is_switched_off():
    switch = "/proc/sys/kernel/ftrace_enabled"
    if not os.path.exists(switch):
        ktap.skip("this kernel has no function tracer")
    with pretending(switch, b"0\n"):
        ktap.contains(finding(doctor(1), "FAIL", "probes")[1], "ftrace_enabled=1")


def test_debugfs_is_mended():
    ktap.run("umount", "-l", "/sys/kernel/debug")
    try:
        apply(finding(doctor(1), "FAIL", "debugfs")[1])
        finding(doctor(), "ok", "debugfs")
    finally:
        ktap.run("mount", "-t", "debugfs", "debugfs", "/sys/kernel/debug",
                 status=None)


def test_optimisation_is_mended():
    with guest.optimisation(False):
        apply(finding(doctor(), "warn", "probes")[1])
        finding(doctor(), "ok", "probes")


def test_missing_debug_files():
    ktap.run("mount", "-t", "tmpfs", "empty", "/usr/lib/debug")
    try:
        finding(output := doctor(), "warn", "debug files")
        ktap.contains(output, f"linux-image-{os.uname().release}-dbg")
    finally:
        ktap.run("umount", "/usr/lib/debug")


def test_secure_boot():
    guest.unload("linetimes")
    switch = "/sys/kernel/security/lockdown"
    with pretending(switch, b"none [integrity] confidentiality\n"):
        output = doctor(1)
    finding(output, "warn", "lockdown")
    ktap.contains(finding(output, "FAIL", "signature")[1], "sign-file")
    with pretending(switch, b"none integrity [confidentiality]\n"):
        finding(doctor(1), "FAIL", "lockdown")


def test_lockdown_that_is_no_security_module():
    """That of RHEL 8 has a file of two levels. Others of its age had none."""
    guest.unload("linetimes")
    security, modules = "/sys/kernel/security", "capability,selinux"
    text = ktap.run("zcat", "-f", kernel_config()).stdout
    with pretending(kernel_config(), f"{text}CONFIG_LOCK_DOWN_KERNEL=y\n".encode()):
        with pretending_directory(security, lsm=modules, lockdown="none [integrity]\n"):
            finding(doctor(1), "warn", "lockdown")
        with pretending_directory(security, lsm=modules, lockdown="[none] integrity\n"):
            finding(doctor(), "ok", "lockdown")
        with pretending_directory(security, lsm=modules):
            output = doctor()
    ktap.contains(finding(output, "?", "lockdown")[1], "dmesg")
    finding(output, "?", "signature")


def test_the_signers_key_is_looked_up():
    """One of the kernel's own modules stands in for a signed build of ours."""
    guest.unload("linetimes")
    signed = pathlib.Path(ktap.run("modinfo", "-n", "nfsd").stdout.strip())
    signer = ktap.run("modinfo", "-F", "signer", "nfsd").stdout.strip()
    if not signer:
        ktap.skip("this kernel's modules are not signed")
    with pretending("/sys/module/module/parameters/sig_enforce", b"Y\n"), \
         pretending(MODULE, signed.read_bytes()):
        ktap.contains(finding(doctor(), "ok", "signature")[0], "kernel has")
        keys = pathlib.Path("/proc/keys").read_text()
        with pretending("/proc/keys", keys.replace(signer, f"{signer} 2").encode()):
            ktap.contains(finding(doctor(1), "FAIL", "signature")[1], "mokutil")


def test_completion_lists_the_kernels_functions():
    guest.load("lt_fixture")
    for prefix, name in (("vfs_unl", "vfs_unlink"),
                         ("lt_fixture:fix_sp", "lt_fixture:fix_spin")):
        ktap.contains(ktap.tool("complete", "targets", prefix).stdout.split(),
                      name)


guest.main(module_only=True)
