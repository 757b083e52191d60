#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The RPMs of `make rpm` pass rpmlint, install, measure and go away again.

The guest is Debian, with Debian's rpm and DKMS. Compiling is too slow under
emulation, so DKMS builds here, and the guest's DKMS finds the result.
"""

import functools
import os
import re
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

VM = ktap.TOP / "selftests/vm"
VERSION = (ktap.TOP / "VERSION").read_text().strip()
KERNEL = ktap.fetch("vm/kernel", "6.1")
RELEASE = (KERNEL / "release").read_text().strip()
PACKAGES = "linetimes", "liblinetimes", "linetimes-dkms"
UNLINKS = 7
OUT = ktap.scratch()

# rpm's database is empty, so it knows of neither glibc nor DKMS.
GUEST = f"""
set -ex
cd /
umount -l "$1"
rm -rf /usr/local/bin/linetimes /usr/local/lib/liblinetimes.so \\
    /lib/modules/{RELEASE}/extra/linetimes.ko /lib/modules/{RELEASE}/extra/linetimes_copy.ko
cp -r /out/unpacked/dkms/{{etc,usr}} /
# A depmod of every module takes too long under emulation.
mount -t tmpfs none /lib/modules/{RELEASE}/kernel
rpm="rpm --dbpath /tmp/rpmdb --nodeps"

mkdir -p /var/lib/dkms /var/cache/ldconfig
cp -r /out/dkms/linetimes /var/lib/dkms
rm /var/lib/dkms/linetimes/{VERSION}/source
$rpm -i /out/rpm/*.rpm
dkms status >/out/status

modprobe linetimes func=do_unlinkat
touch /tmp/file{{1..{UNLINKS}}}
linetimes reset
rm /tmp/file*
cat /sys/kernel/debug/linetimes/report >/out/report
rmmod linetimes
linetimes calls -- /out/hooked >/out/calls 2>&1

$rpm -e {" ".join(PACKAGES)}
find /var/lib/dkms /usr/{{bin,lib,src,share/{{doc,licenses}}}} \\
    /lib/modules/{RELEASE}/updates/dkms -maxdepth 1 -name '*linetimes*' \\
    >/out/left || true
"""


@functools.cache
def build():
    return ktap.run("make", "-s", "-C", ktap.TOP, "rpm", f"O={OUT}",
                    env=os.environ | {"MAKEFLAGS": f"-j{os.cpu_count()}"},
                    timeout=None, status=None)


def package(name):
    if not shutil.which("micromamba"):
        ktap.skip("micromamba, which fetches glibc 2.28, is missing")
    ktap.check(build().returncode == 0, build().stderr[-2000:])
    path, = OUT.glob(f"rpm/{name}-{VERSION}-*.rpm")
    return path


def query(name, option):
    return ktap.run("rpm", "--dbpath", OUT / "db", "-qp", option,
                    package(name)).stdout.splitlines()


def test_packages_are_clean_under_rpmlint():
    ktap.run(ktap.TOP / "selftests/install-packages", "rpmlint", timeout=None)
    ktap.run("rpmlint", "--strict", "-c", ktap.TOP / "packaging/rpmlint.toml",
             *map(package, PACKAGES))


def test_the_tool_comes_with_its_unit_manual_and_notices():
    for path in ("/usr/bin/linetimes",
                 "/usr/lib/systemd/system/linetimes@.service",
                 "/usr/share/bash-completion/completions/linetimes",
                 "/usr/share/licenses/linetimes/NOTICE",
                 "/usr/share/licenses/linetimes/elfutils.copyright",
                 "/usr/share/man/man1/linetimes.1.gz"):
        ktap.contains(query("linetimes", "--list"), path, "the package")


def test_only_the_module_needs_more_than_rhel_8s_glibc():
    basic = re.compile(
        r"(ld-linux-x86-64|lib(c|dl|m|pthread))\.so\.\d"
        r"\((GLIBC_2\.(1?\d|2[0-8])(\.\d)?)?\)\(64bit\)|"
        r"rpmlib\((CompressedFileNames|FileDigests|PayloadFilesHavePrefix)\).*|"
        r"rtld\(GNU_HASH\)|/bin/sh|/sbin/ldconfig")
    for name, more in zip(PACKAGES, (set(), set(), {"dkms"})):
        ktap.eq({need for need in query(name, "--requires")
                 if not basic.fullmatch(need)}, more, f"what {name} needs")


@functools.cache
def build_module():
    """DKMS is only unpacked, and can write to nothing but OUT."""
    root = OUT / "unpacked"
    root.mkdir(exist_ok=True)
    ktap.run("sh", "-c", 'rpm2cpio "$0" | cpio -id', package("linetimes-dkms"),
             cwd=root)
    ktap.run("bash", "-c", '. "$0"; apt_update bookworm; '
             'unpack bookworm dkms "$1"', VM / "debian.sh", root / "dkms")
    (OUT / "dkms").mkdir(exist_ok=True)
    ktap.run("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", OUT,
             OUT, "--tmpfs", "/var/lib", "--dir", "/var/lib/dkms",
             "--setenv", "TMPDIR", OUT, "--setenv", "CCACHE_DISABLE", 1,
             root / "dkms/usr/sbin/dkms", "build",
             f"linetimes/{VERSION}", "-k", RELEASE, "--kernelsourcedir",
             KERNEL / "build", "--sourcetree", root / "usr/src",
             "--dkmstree", OUT / "dkms", timeout=1800)


def test_dkms_builds_the_packaged_source():
    build_module()
    ktap.check(list(OUT.glob(f"dkms/linetimes/{VERSION}/{RELEASE}/**/*.ko")),
               "DKMS left no module")


def test_the_packages_measure_and_leave_nothing():
    build_module()
    ktap.run("cc", "-finstrument-functions", "-o", OUT / "hooked", "-xc", "-",
             input="static void leaf(void) {} int main(void) { leaf(); }")
    ktap.run(VM / "run", "--no-build", "--out", OUT, "--timeout", 120, "--",
             "bash", "-c", GUEST, "bash", ktap.TOP, timeout=None)
    ktap.contains((OUT / "status").read_text(),
                  f"linetimes/{VERSION}, {RELEASE}, x86_64: installed")
    ktap.contains((OUT / "report").read_text(), f"call count: {UNLINKS}\n")
    ktap.contains((OUT / "calls").read_text(), "leaf")
    ktap.eq((OUT / "left").read_text(), "", "left after removal")


ktap.main()
