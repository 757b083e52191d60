# SPDX-License-Identifier: GPL-2.0-only
#
# The top Makefile forwards these targets. Each installs what it needs, keeps
# its downloads in ~/.cache/linetimes, and loads modules only into guests.
# ARGS goes to the target's script.

export O := $(abspath $(or $(O),../build))

test: tool
	@./run $(ARGS)

demo: demo-packages
	@./demo $(ARGS)

lint: packages
	@./lint $(ARGS)

soak: tool
	@soak/run $(ARGS)

bench: tool
	@bench/run $(ARGS)

tool: packages
	@$(MAKE) -s -j$(shell nproc) -C ../userspace O=$(O)

packages: demo-packages
	@./install-packages $(shell sed 's/#.*//' packages)

demo-packages:
	@./install-packages $(BUILD_PACKAGES) $(shell sed 's/#.*//' vm/packages)

.PHONY: test demo lint soak bench tool packages demo-packages
