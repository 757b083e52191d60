# SPDX-License-Identifier: GPL-2.0-only
#
# Programs for the guest tests. Each build has a directory that is named for it:
# COMPILER-LEVEL-pie or COMPILER-LEVEL-nopie. MATRIX=full makes them all.

O ?= build
OUT := $(abspath $(if $(filter /%,$(O)),,../../../)$(O))/programs

ifeq ($(MATRIX),full)
BUILDS := $(foreach cc,gcc clang,$(foreach level,O0 O1 O2 O3, \
	$(cc)-$(level)-pie $(cc)-$(level)-nopie))
else
BUILDS := gcc-O2-pie gcc-O0-nopie clang-O3-nopie
endif

part = $(word $(1),$(subst -, ,$*))
cc = $(call part,1)
cxx = $(if $(filter gcc,$(cc)),g++,clang++)
flags = -g -$(call part,2) -Wall -Werror -pthread -Wl,--build-id
layout = $(if $(filter pie,$(call part,3)),-fPIE -pie,-fno-PIE -no-pie)

all: $(OUT)/wanted$(MATRIX)

$(OUT)/wanted$(MATRIX): Makefile $(OUT)/fexit $(OUT)/busy \
	$(foreach file,server shapes libcodec.so,$(BUILDS:%=$(OUT)/%/$(file)))
	echo $(BUILDS) >$@

$(OUT)/fexit: fexit.c
	@mkdir -p $(@D)
	gcc -O2 -Wall -Werror -o $@ $<

$(OUT)/busy: busy.c busy-twin.c
	@mkdir -p $(@D)
	gcc -g -O2 -Wall -Werror -pthread -Wl,--build-id -o $@ $^

$(OUT)/%/libcodec.so: codec.c common.h
	@mkdir -p $(@D)
	$(cc) $(flags) -shared -fPIC -o $@ $<

$(OUT)/%/server: server.c targets.c targets.h common.h $(OUT)/%/libcodec.so
	$(cc) $(flags) $(layout) -o $@ server.c targets.c -L$(@D) -lcodec \
		-Wl,-rpath,'$$ORIGIN'

$(OUT)/%/shapes: shapes.cc common.h
	@mkdir -p $(@D)
	$(cxx) $(flags) $(layout) -o $@ $<

.PHONY: all
