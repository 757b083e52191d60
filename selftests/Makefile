# SPDX-License-Identifier: GPL-2.0-only
#
# The top Makefile forwards these targets. Each installs what it needs, keeps
# its downloads in ~/.cache/linetimes, and loads modules only into guests.
# ARGS goes to the target's script.

override O := $(if $(filter /%,$(O)),$(O),$(abspath ../$(or $(O),build)))
export O
MAKEFLAGS += --no-print-directory

test: tool
	@./run $(ARGS)

demo: demo-packages
	@./demo $(ARGS)

lint: packages
	@./lint $(ARGS)

soak: tool
	@soak/run $(ARGS)

bench: tool
	@./install-packages $(shell sed 's/#.*//' bench/packages)
	@bench/run $(ARGS)

tool: packages
	@$(MAKE) -s -j$(shell nproc) -C ../userspace O=$(O)

packages: demo-packages
	@./install-packages $(shell sed 's/#.*//' packages)

demo-packages:
	@./install-packages $(shell sed 's/#.*//' vm/packages) \
		$(shell $(MAKE) -s --no-print-directory -C .. print-packages)

.PHONY: test demo lint soak bench tool packages demo-packages
