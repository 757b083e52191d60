// SPDX-License-Identifier: GPL-2.0-only
/* Tells the tool what it needs to make copies: addresses, and the code as it runs. */

#include <linux/capability.h>

#include "copy/copy.h"
#include "probes/kprobe.h"

/* Why this kernel runs no copies, as a clause; or NULL. */
const char *lt_copy_obstacle(void)
{
	if (!__is_defined(LT_COMPAT_CAN_COPY))
		return "it lacks CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS or CONFIG_MODULE_UNLOAD";
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		return "copies have not been tested with PREEMPT_RT";
	if (IS_ENABLED(CONFIG_CFI_CLANG) || IS_ENABLED(CONFIG_CFI))
		return "copies have not been tested with kCFI";
	return lt_arch_copy_obstacle();
}

/* Whoever may load any code can read all of the kernel anyway. */
static bool may_inspect(void)
{
	return capable(CAP_SYS_MODULE) && !lt_compat_needs_signatures();
}

int lt_copy_describe(struct lt_control_copying __user *user)
{
	struct lt_control_copying info;

	if (!may_inspect())
		return -EPERM;
	memset(&info, 0, sizeof(info));
	info.enter = (unsigned long)lt_copy_enter;
	info.leave = (unsigned long)lt_copy_leave;
	info.hit = (unsigned long)lt_copy_hit;
	info.idle = (unsigned long)lt_calibration_idle;
	info.stamped = (__force unsigned long)&lt_cpu.stamped;
	info.countdowns = (__force unsigned long)&lt_countdowns;
	info.reads_cycles = !!lt_arch_cycles_khz();
	info.moves_faults = LT_ARCH_FAULTS_MOVE;
	strscpy(info.obstacle, lt_copy_obstacle() ?: "", sizeof(info.obstacle));
	return copy_to_user(user, &info, sizeof(info)) ? -EFAULT : 0;
}

static int copy_code(const struct lt_control_inspect *request)
{
	struct lt_symbol symbol;
	void *code;
	int err;

	if (!lt_symbol_at(request->address, &symbol) || symbol.offset ||
	    request->size > min_t(u64, symbol.size, LT_MAX_CODE_BYTES))
		return -ENOEXEC;
	code = lt_calloc(1, request->size);
	if (!code)
		return -ENOMEM;
	err = lt_read_code(code, request->address, request->size) ? 0 :
								    -ENOEXEC;
	if (!err &&
	    copy_to_user(u64_to_user_ptr(request->code), code, request->size))
		err = -EFAULT;
	kvfree(code);
	return err;
}

int lt_copy_inspect(struct lt_control_inspect __user *user)
{
	struct lt_control_inspect *request;
	int err;

	if (!may_inspect())
		return -EPERM;
	request = memdup_user(user, sizeof(*request));
	if (IS_ERR(request))
		return PTR_ERR(request);
	request->object[sizeof(request->object) - 1] = '\0';
	request->symbol[sizeof(request->symbol) - 1] = '\0';
	if (request->size) {
		err = copy_code(request);
	} else {
		request->address =
			lt_symbol_find(*request->object ? request->object :
							  NULL,
				       request->symbol, request->inside);
		err = put_user(request->address, &user->address);
	}
	kfree(request);
	return err;
}
