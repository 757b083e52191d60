#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Each way of installing gives a working `modprobe linetimes func=...`.

Compiling is too slow under emulation, so it is done here, with nothing
installed. The guest installs the result, after losing sight of the checkout.
Each case builds on those before it.
"""

import functools
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

VM = ktap.TOP / "selftests/vm"
VERSION = (ktap.TOP / "VERSION").read_text().strip()
KERNEL = ktap.fetch("vm/kernel", "6.1")
RELEASE = (KERNEL / "release").read_text().strip()
OPENS = 7
OUT, CLONE = ktap.scratch(), ktap.scratch()
STAGING = [f"KDIR={KERNEL}/build", f"DESTDIR={OUT}/root"]

# What the runner put in the guest goes first.
FORGET = f"""
set -e
cd /
nfs-start
umount -l "$1"
rm -f /usr/local/bin/linetimes /usr/local/lib/liblinetimes.so
rm -r /lib/modules/{RELEASE}/extra
test ! -e "$1/Makefile"
if modprobe linetimes 2>/dev/null; then exit 1; fi
"""

MEASURE = f"""
modprobe linetimes func=nfsd4_open
for i in $(seq {OPENS}); do mktemp -p /mnt/nfs; done
cat /sys/kernel/debug/linetimes/report
rmmod linetimes
linetimes doctor
linetimes calls -- /out/hooked
"""

# Without headers the package only registers the source with DKMS.
INSTALL_PACKAGES = f"""
rm -f /lib/modules/{RELEASE}/build /etc/dpkg/dpkg.cfg.d/*
mkdir -p /var/lib/dpkg/{{info,updates}} /var/log /var/cache/{{debconf,ldconfig}}
export DEBIAN_FRONTEND=noninteractive
cp /out/status /var/lib/dpkg
dpkg -i /out/dkms_*.deb /out/deb/*linetimes{{,-dkms}}_*.deb 2>&1 | grep -v 'files list file'
dpkg-query -Wf '${{Package}} ${{Status}}\\n' '*linetimes*'
cp -r /out/dkms/linetimes/{VERSION}/{RELEASE} /var/lib/dkms/linetimes/{VERSION}
dkms install linetimes/{VERSION}
"""

REMOVE_PACKAGES = f"""
dpkg -P linetimes liblinetimes linetimes-dkms 2>&1 | grep -v 'files list file'
test ! -e /usr/bin/linetimes
test ! -e /usr/src/linetimes-{VERSION}
test ! -e /lib/modules/{RELEASE}/updates/dkms/linetimes.ko
test ! -e /lib/modules/{RELEASE}/updates/dkms/linetimes_copy.ko
"""

INSTALL_STAGED = """
cp -r /out/root/usr/. /out/root/lib /usr
depmod
hash -r
"""

NEXT = "echo @next"


def make(directory, *args):
    environment = {key: value for key, value in os.environ.items()
                   if key not in ("O", "MAKEFLAGS")}
    ktap.run("make", "-C", directory, f"-j{os.cpu_count()}", *args,
             env=environment, timeout=1800)


def files_under(directory):
    return sorted(str(path.relative_to(directory))
                  for path in directory.rglob("*") if not path.is_dir())


def test_make_install_from_a_git_url():
    ktap.run("git", "clone", ktap.TOP.as_uri(), CLONE)
    make(CLONE, "install", *STAGING)
    ktap.eq(files_under(OUT / "root"), [
        f"lib/modules/{RELEASE}/extra/linetimes.ko",
        f"lib/modules/{RELEASE}/extra/linetimes_copy.ko",
        "usr/local/bin/linetimes", "usr/local/lib/liblinetimes.so",
        "usr/local/lib/systemd/system/linetimes@.service",
        "usr/local/share/bash-completion/completions/linetimes",
        "usr/local/share/man/man1/linetimes.1"])


def test_a_strict_umask_leaves_the_index_of_modules_readable():
    root = ktap.scratch()
    index = root / f"lib/modules/{RELEASE}/modules.dep"
    index.parent.mkdir(parents=True)
    index.touch()
    ktap.run("make", "-C", ktap.TOP, "uninstall-module", *STAGING,
             f"DESTDIR={root}", umask=0o077)
    ktap.eq(index.with_suffix(".dep.bin").stat().st_mode & 0o777, 0o644, "mode")


def test_packages_are_clean_under_lintian():
    make(ktap.TOP, "deb", f"O={OUT}")
    ktap.run("lintian", "--fail-on", "error,warning",
             *OUT.glob("deb/*.changes"), timeout=600)


def test_dkms_builds_the_packaged_source():
    """DKMS is only unpacked, and can write to nothing but OUT."""
    root = OUT / "unpacked"
    ktap.run("bash", "-c", '. "$0"; apt_update bookworm; '
             'apt_in bookworm get download dkms', VM / "debian.sh", cwd=OUT)
    for package in *OUT.glob("dkms_*.deb"), *OUT.glob("deb/*-dkms_*.deb"):
        ktap.run("dpkg-deb", "-x", package, root)
    (OUT / "dkms").mkdir()
    ktap.run("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", OUT,
             OUT, "--tmpfs", "/var/lib", "--dir", "/var/lib/dkms",
             "--setenv", "TMPDIR", OUT, root / "usr/sbin/dkms", "build",
             f"linetimes/{VERSION}", "-k", RELEASE, "--kernelsourcedir",
             KERNEL / "build", "--sourcetree", root / "usr/src",
             "--dkmstree", OUT / "dkms", timeout=1800)


@functools.cache
def run_guest():
    """One guest tries the packages, removes them, and tries the other."""
    (OUT / "hooked.c").write_text(
        "static void leaf(void) {} int main(void) { leaf(); }")
    ktap.run("cc", "-finstrument-functions", "-o", "hooked", "hooked.c",
             cwd=OUT)
    ktap.run("cp", "/var/lib/dpkg/status", OUT)
    script = (FORGET + INSTALL_PACKAGES + MEASURE + REMOVE_PACKAGES + NEXT +
              INSTALL_STAGED + MEASURE)
    return ktap.run(VM / "run", "--no-build", "--out", OUT, "--timeout", 900,
                    "--", "bash", "-c", script, "bash", ktap.TOP,
                    timeout=None, status=None)


def guest_outputs():
    done = run_guest()
    ktap.check(done.returncode == 0, done.stdout + done.stderr)
    return done.stdout.split("@next")


def check_measured(output, tool):
    ktap.contains(output, f"call count: {OPENS}\n")
    ktap.contains(output, f"func= will run {tool}")
    ktap.contains(output, "leaf")


def test_the_packages_measure():
    output = guest_outputs()[0]
    for package in "linetimes", "liblinetimes", "linetimes-dkms":
        ktap.contains(output, f"\n{package} install ok installed\n")
    check_measured(output, "/usr/bin/linetimes")


def test_the_git_build_measures():
    check_measured(guest_outputs()[1], "/usr/local/bin/linetimes")


def test_uninstall_and_clean_leave_nothing():
    make(CLONE, "uninstall", "clean", *STAGING)
    ktap.eq(files_under(OUT / "root"), [], "left by uninstall")
    ktap.eq(ktap.run("git", "status", "--short", "--ignored",
                     cwd=CLONE).stdout, "", "left by clean")


ktap.main()
