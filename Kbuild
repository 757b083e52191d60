# SPDX-License-Identifier: GPL-2.0-only

# What a probe runs through is built without ftrace's hooks. The architecture's
# file keeps them, because its calibration code needs one.
lt-probe-path := core/call core/stats core/unmatched core/value filter \
	follow host irq sched stacks probes/debugger probes/kprobe probes/probe \
	probes/uprobe copy/copy copy/stamps $(if $(CONFIG_CFS_BANDWIDTH),throttle) \
	$(if $(CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS),\
		$(if $(CONFIG_MODULE_UNLOAD),copy/redirect))
lt-rest := calibrate debugfs device guard helper hooks main pause results \
	session slowdown table target worker probes/denylist probes/livepatch \
	probes/selftest probes/symbol arch/$(SRCARCH)/arch \
	arch/$(SRCARCH)/opcodes copy/costs copy/inspect copy/stubs

obj-m := linetimes.o linetimes_copy.o
linetimes_copy-y := kmod/copy/stub.o
linetimes-y := $(patsubst %,kmod/%.o,$(lt-probe-path) $(lt-rest))

$(foreach f,$(lt-probe-path),\
	$(eval CFLAGS_REMOVE_kmod/$(f).o := $(CC_FLAGS_FTRACE)))
ccflags-y := -I$(obj) -I$(src)/kmod -I$(src)/kmod/arch/$(SRCARCH) \
	-D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'
CFLAGS_kmod/main.o := -DLT_VERSION='"$(shell cat $(src)/VERSION)"'

lt-features := COPY_FROM_KERNEL_NOFAULT COPY_FROM_USER_NOFAULT CONST_DATA_RACE \
	EXIT_GROUP_DEAD GET_KRETPROBE HRTIMER_SETUP KERNEL_IS_LOCKED_DOWN \
	KPROBE_DEBUG_TRAP KRETPROBE_RET_ADDR SWITCH_PREV_STATE TASK_STATE \
	TASK_THROTTLED UPROBE_FILTER_CTX UPROBE_HANDLE UPROBE_HANDLER_DATA \
	VMA_FLAGS_TYPE VMALLOC_PGPROT DIRECT_OPS FTRACE_FILTER_IPS FTRACE_REGS

# Every file gets compat.h, so that it can be written for the latest kernel.
$(foreach o,$(linetimes-y),$(eval CFLAGS_$(o) += -include $(src)/kmod/compat.h))

# The first check gives compat.h's message about what the kernel lacks, once.
quiet_cmd_features = TEST    $@
      cmd_features = $(CC) $(c_flags) -DLT_OPTIONS_ONLY -E \
		$(src)/kmod/compat.h >/dev/null; \
	for f in $(lt-features); do \
		if $(CC) $(c_flags) -DTEST_$$f -fsyntax-only $< 2>/dev/null; \
		then echo "$(pound)define HAVE_$$f"; fi; \
	done >$@

$(obj)/kernel-features.h: $(src)/kmod/features.c \
		$(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,features)

$(addprefix $(obj)/,$(linetimes-y) $(linetimes_copy-y)): $(obj)/kernel-features.h
targets += kernel-features.h
