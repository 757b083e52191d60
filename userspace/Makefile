# SPDX-License-Identifier: GPL-2.0-only

O ?= $(abspath ../build)
PREFIX ?= /usr/local
VERSION := $(strip $(file <../VERSION))

# PLANNER=n needs neither libdw nor Zydis. That tool arms saved plans only.
PLANNER ?= y

# The BPF engine needs clang and libbpf 1.0. Without them, the tool is built without it.
BPF_CC ?= clang
ifndef BPF
BPF := $(shell $(BPF_CC) -target bpf -E -x c /dev/null >/dev/null 2>&1 && \
	echo 'int bpf[LIBBPF_MAJOR_VERSION - 1];' | $(CC) $(CPPFLAGS) -fsyntax-only \
		-include bpf/libbpf.h -x c - 2>/dev/null && echo y)
endif

# The folder in arch/ for each machine that the compiler may build for.
arch-x86_64 := x86
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
override ARCH := $(arch-$(or $(MACHINE),x86_64))
ifeq ($(ARCH),)
$(error linetimes runs only on x86-64)
endif

CFLAGS ?= -O2 -g
LT_CPPFLAGS := -D_GNU_SOURCE -DLT_VERSION='"$(VERSION)"' -I. -I.. -I$(O)/obj \
	-Iarch/$(ARCH) -I../kmod/arch/$(ARCH) -Icollect/host
# These headers are used only where the system lacks them.
LT_CPPFLAGS += -idirafter fallback
LT_CFLAGS := -std=gnu11 -Wall -Wextra -Wno-unused-parameter -Wshadow \
	-Wmissing-prototypes -Wstrict-prototypes -pthread
LIBS := -lelf -lkmod -ljson-c -lprotobuf-c -liberty -lz -lm -ldl

FOLDERS := util object arch/$(ARCH) plan profile format collect collect/* \
	analysis cli
SOURCES := $(wildcard $(addsuffix /*.c,$(FOLDERS)))
ifeq ($(PLANNER),y)
SOURCES := $(filter-out plan/no-planner.c collect/no-namer.c %/no-copy.c,$(SOURCES))
LIBS := -ldw -lZydis -lzstd $(LIBS)
else
SOURCES := $(filter-out object/% arch/% plan/% collect/namer.c collect/copy/%,\
		$(SOURCES)) \
	collect/copy/no-copy.c object/build-id.c object/patched.c arch/$(ARCH)/arch.c \
	$(patsubst %,plan/%.c,fields no-planner parse plan request)
endif
ifneq ($(filter -fsanitize%,$(CC) $(CFLAGS) $(LDFLAGS)),)
SOURCES := $(filter-out util/allocator.c,$(SOURCES))
endif
SOURCES += preload/buffer.c
SHARED := core/call core/stats core/unmatched core/value probes/denylist table
ifeq ($(BPF),y)
SOURCES := $(filter-out %.bpf.c %/no-bpf.c,$(SOURCES))
SHARED += arch/$(ARCH)/opcodes
LT_CPPFLAGS += -DBPF_OBJECT='"$(O)/obj/programs.bpf.o"'
LIBS := -lbpf $(LIBS)
else
SOURCES := $(filter-out collect/bpf/%,$(SOURCES)) collect/bpf/no-bpf.c
endif
OBJECTS := $(SOURCES:%.c=$(O)/obj/%.o) $(SHARED:%=$(O)/obj/kmod/%.o) \
	$(O)/obj/format/pprof.pb-c.o
LIB_OBJECTS := $(patsubst %.c,$(O)/obj/pic/%.o,$(wildcard preload/*.c))

COMPILE = $(CC) $(LT_CPPFLAGS) $(CPPFLAGS) $(LT_CFLAGS) $(CFLAGS) -MMD -MP

# The library goes into programs that have no sanitizer's runtime.
plain = $(filter-out -fsanitize% --coverage,$(1))

all: $(O)/linetimes $(O)/liblinetimes.so

# Bound at once and never unloaded, for the sake of signal and exit handlers.
$(O)/liblinetimes.so: $(LIB_OBJECTS)
	$(call plain,$(CC) $(CFLAGS) $(LDFLAGS)) -shared -pthread -o $@ $^ -ldl \
		-Wl,-soname,$(@F),-z,now,-z,nodelete,-z,defs

# Stamps call this file with all of the program's registers in use.
$(O)/obj/pic/preload/writer.o: LT_CFLAGS += -mgeneral-regs-only -fno-builtin -fno-lto

$(O)/obj/pic/%.o: %.c
	@mkdir -p $(@D)
	$(call plain,$(COMPILE)) -fPIC -fvisibility=hidden -c -o $@ $<

$(O)/linetimes: $(OBJECTS) $(O)/obj/with-$(PLANNER)$(BPF)
	$(CC) $(LT_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(OBJECTS) $(LIBS) $(LDLIBS)

# For tests and fuzzers: makes PROGRAM of the file MAIN and the tool's code.
program: $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(LT_CPPFLAGS) $(CPPFLAGS) $(LT_CFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $(PROGRAM) $(MAIN) $^ $(LIBS)

# Makes the tool link again when PLANNER or BPF changes.
$(O)/obj/with-$(PLANNER)$(BPF):
	@mkdir -p $(@D)
	@rm -f $(O)/obj/with-*
	@touch $@
ifeq ($(BPF),)
	@echo >&2 "building without the BPF engine, which needs $(BPF_CC) and libbpf 1.0 or later"
endif

$(O)/obj/zydis-checked: check-zydis.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -E -o /dev/null $<
	@touch $@

ifeq ($(PLANNER),y)
$(OBJECTS): | $(O)/obj/zydis-checked
endif

$(O)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(O)/obj/kmod/%.o: ../kmod/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The kernel's headers for user space are in a folder of the machine's own.
$(O)/obj/programs.bpf.o: collect/bpf/programs.bpf.c
	@mkdir -p $(@D)
	$(BPF_CC) -target bpf -O2 -g -Wall -Werror -MMD -MP -fdebug-prefix-map=$(CURDIR)=. \
		-Iarch/$(ARCH) -I../kmod/arch/$(ARCH) $(filter -I% -isystem%,$(CPPFLAGS)) \
		-idirafter /usr/include/$(MACHINE)-linux-gnu -c -o $@ $<

$(O)/obj/%.pb-c.c $(O)/obj/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(O)/obj $<

$(O)/obj/format/pprof.pb-c.o: $(O)/obj/format/pprof.pb-c.c
	$(COMPILE) -c -o $@ $<

$(O)/obj/format/pprof.o: $(O)/obj/format/pprof.pb-c.h
$(O)/obj/cli/main.o: ../VERSION
$(O)/obj/collect/bpf/programs.o: $(O)/obj/programs.bpf.o
$(O)/obj/format/html.o: format/html.css format/html.js

install: all
	install -D -m 755 $(O)/linetimes $(DESTDIR)$(PREFIX)/bin/linetimes
	install -D -m 644 $(O)/liblinetimes.so \
		$(DESTDIR)$(PREFIX)/lib/liblinetimes.so

uninstall:
	rm -f $(DESTDIR)$(PREFIX)/bin/linetimes \
		$(DESTDIR)$(PREFIX)/lib/liblinetimes.so

clean:
	rm -rf $(O)/obj $(O)/linetimes $(O)/liblinetimes.so

-include $(OBJECTS:.o=.d) $(LIB_OBJECTS:.o=.d) $(O)/obj/programs.bpf.d

.PHONY: all program install uninstall clean
