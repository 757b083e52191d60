# SPDX-License-Identifier: GPL-2.0-only

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
O ?= $(CURDIR)/build

# What the tool and the module need to build, as Debian names it.
PACKAGES := gcc make libc6-dev pkg-config kmod libdw-dev libelf-dev \
	libiberty-dev libjson-c-dev libkmod-dev libzstd-dev libzydis-dev \
	zlib1g-dev

USERSPACE = $(MAKE) -C userspace O=$(abspath $(O)) PREFIX=$(PREFIX)
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR)

all: module tool

module:
	+$(KBUILD) modules

tool:
	+$(USERSPACE)

test demo lint soak bench:
	+$(MAKE) -C selftests $@

print-packages:
	@echo $(PACKAGES)

.PHONY: all module tool test demo lint soak bench print-packages
