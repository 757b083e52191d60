# SPDX-License-Identifier: GPL-2.0-only

O ?= $(abspath ../build)

CFLAGS ?= -O2 -g
LT_CPPFLAGS := -D_GNU_SOURCE -I. -I..
LT_CFLAGS := -std=gnu11 -Wall -Wextra -Wno-unused-parameter -Wshadow \
	-Wmissing-prototypes -Wstrict-prototypes -pthread
LIBS := -ldw -lelf -lZydis -lkmod -ljson-c -liberty -lzstd -lz -lm

STAGES := util object plan session profile format calls cli
SHARED := fields plan denylist
OBJECTS := $(patsubst %.c,$(O)/obj/%.o,$(wildcard $(STAGES:=/*.c))) \
	$(SHARED:%=$(O)/obj/kmod/%.o)

COMPILE = $(CC) $(LT_CPPFLAGS) $(CPPFLAGS) $(LT_CFLAGS) $(CFLAGS) -MMD -MP

all: $(O)/linetimes

$(O)/linetimes: $(OBJECTS)
	$(CC) $(LT_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(O)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(O)/obj/kmod/%.o: ../kmod/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

-include $(OBJECTS:.o=.d)

.PHONY: all
