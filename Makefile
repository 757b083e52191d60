# SPDX-License-Identifier: GPL-2.0-only
#
# Documentation/install.md describes the targets and the variables.

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
O ?= $(CURDIR)/build

# To kbuild, O names the kernel's own build tree.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))

# What the tool and the module need to build, as Debian names it.
PACKAGES := gcc make libc6-dev kmod libdw-dev libelf-dev \
	libiberty-dev libjson-c-dev libkmod-dev libzstd-dev libzydis-dev \
	zlib1g-dev libprotobuf-c-dev protobuf-c-compiler clang libbpf-dev
# The same on RHEL and Fedora, and on SLES, where "make deps" only names them.
DNF_PACKAGES := gcc make glibc-devel kmod kernel-devel elfutils-devel \
	binutils-devel json-c-devel kmod-devel libzstd-devel zydis-devel \
	zlib-devel protobuf-c-devel protobuf-c-compiler clang libbpf-devel
ZYPPER_PACKAGES := gcc make glibc-devel kmod kernel-default-devel libdw-devel \
	libelf-devel binutils-devel libjson-c-devel libkmod-devel \
	libzstd-devel zydis-devel zlib-devel libprotobuf-c-devel clang \
	libbpf-devel

have = $(shell command -v $(1))
DEPS_BY_HAND = $(if $(call have,dnf),dnf install $(DNF_PACKAGES), \
	$(if $(call have,zypper),zypper install $(ZYPPER_PACKAGES), \
	the kernel headers and the counterparts of $(PACKAGES)))

USERSPACE = $(MAKE) -C userspace O=$(abspath $(O)) PREFIX=$(PREFIX)
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR)

# Debian's headers have the whole release only in this file.
UTSRELEASE = $(wildcard $(KDIR)/include/generated/utsrelease.h)
RELEASE = $(if $(UTSRELEASE),$(shell cut -d'"' -f2 $(UTSRELEASE)), \
	$(shell uname -r))
MODULES = $(DESTDIR)/lib/modules/$(strip $(RELEASE))

KO_FILES := linetimes.ko linetimes_copy.ko
MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/linetimes.1
UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/linetimes@.service
COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/linetimes

# A staging directory has no index of modules to bring up to date.
DEPMOD = umask 022; [ ! -e $(MODULES)/modules.dep ] || PATH="$$PATH:/sbin" \
	depmod $(if $(DESTDIR),-b $(DESTDIR)) $(RELEASE)
LDCONFIG = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || /sbin/ldconfig)

all: module tool

module:
	@[ -e $(KDIR)/Makefile ] || { echo >&2 "$(KDIR) has no kernel" \
		"headers: run 'make deps', or name them with KDIR="; exit 1; }
	+$(KBUILD) modules

tool:
	+$(USERSPACE)

# A container has a kernel that no package describes, and can still use KDIR.
deps:
	@command -v apt-get >/dev/null || { printf >&2 '%s\n' \
		"'make deps' installs only with apt. This system needs:" \
		"    $(strip $(DEPS_BY_HAND))" \
		"If it has no Zydis 4, leave that out and build with PLANNER=n." \
		"Documentation/install.md has the details."; exit 1; }
	@selftests/install-packages $(PACKAGES)
	@[ -e $(KDIR)/Makefile ] || \
		selftests/install-packages linux-headers-$$(uname -r) || \
		echo >&2 "no headers for this kernel: name some with KDIR="

install: install-module install-tool

install-module: module
	install -D -m 644 -t $(MODULES)/extra $(KO_FILES)
	$(DEPMOD)

install-tool: tool
	+$(USERSPACE) install
	install -D -m 644 Documentation/linetimes.1 $(MANUAL)
	install -D -m 644 userspace/completion.bash $(COMPLETION)
	install -D -m 644 linetimes@.service $(UNIT)
	$(LDCONFIG)

uninstall: uninstall-module uninstall-tool

uninstall-module:
	rm -f $(addprefix $(MODULES)/extra/,$(KO_FILES))
	$(DEPMOD)

uninstall-tool:
	+$(USERSPACE) uninstall
	rm -f $(MANUAL) $(COMPLETION) $(UNIT)
	$(LDCONFIG)

deb:
	@selftests/install-packages $(PACKAGES) build-essential debhelper dh-dkms
	+debian/build $(O)/deb

portable:
	@selftests/install-packages $(PACKAGES) dpkg-dev debian-archive-keyring
	+packaging/portable $(O)/portable

rpm: portable
	@selftests/install-packages rpm
	packaging/rpm $(O)/portable $(O)/rpm

# O may be a directory that holds other things too, so only build/ goes whole.
clean:
	[ ! -e $(KDIR)/Makefile ] || $(KBUILD) clean
	+$(USERSPACE) clean
	rm -rf build

test demo lint soak bench:
	+$(MAKE) -C selftests $@

print-packages:
	@echo $(PACKAGES)

.PHONY: all module tool deps install install-module install-tool uninstall \
	uninstall-module uninstall-tool deb clean test demo lint soak bench \
	portable rpm print-packages
