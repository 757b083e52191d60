// SPDX-License-Identifier: GPL-2.0-only

#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "copy/copy.h"

#define WAIT_LIMIT (HZ / 10)

/* The last session's probes must be gone before the next is armed. */
static int lock_when_idle(void)
{
	for (;;) {
		if (lt_worker_wait_killable() || mutex_lock_killable(&lt_lock))
			return -EINTR;
		if (!lt_worker_is_busy())
			return 0;
		mutex_unlock(&lt_lock);
	}
}

static int arm_table(struct file *file, struct lt_control_arm *request)
{
	struct lt_table *table;
	int err;

	if (request->table_bytes > LT_MAX_TABLE_BYTES)
		return lt_fail(
			request->message, -E2BIG,
			"plan: its table is larger than the limit of %d MiB",
			LT_MAX_TABLE_BYTES >> 20);
	table = vmemdup_user(u64_to_user_ptr(request->table),
			     request->table_bytes);
	if (IS_ERR(table))
		return PTR_ERR(table);
	if (lock_when_idle()) {
		kvfree(table);
		return -EINTR;
	}
	/* The holder may go on to a new session when it has stopped. */
	if (lt_session && lt_session->holder == file &&
	    !lt_session_is_armed(lt_session))
		lt_session->holder = NULL;
	err = lt_session_arm(request, table, file);
	mutex_unlock(&lt_lock);
	return err;
}

/* A page fault can take for ever, so user memory is touched without the lock. */
static int arm(struct file *file, struct lt_control_arm __user *user)
{
	struct lt_control_arm *request = memdup_user(user, sizeof(*request));
	int err;

	if (IS_ERR(request))
		return PTR_ERR(request);
	request->message[0] = '\0';
	err = arm_table(file, request);
	if (err && copy_to_user(user->message, request->message,
				strlen(request->message) + 1))
		err = -EFAULT;
	kfree(request);
	return err;
}

static int control(struct file *file, unsigned int command)
{
	struct lt_session *session = lt_session;
	bool held = session && session->holder == file;

	switch (command) {
	case LT_IOC_BEGIN:
		return held ? lt_session_begin(session) : -ESRCH;
	case LT_IOC_DETACH:
		if (!held || session->state == LT_STATE_ARMING)
			return -ESRCH;
		session->holder = NULL;
		return 0;
	case LT_IOC_RESET:
		return lt_session_reset(session);
	case LT_IOC_STOP:
		lt_session_stop(session, LT_STATE_STOPPED);
		return session ? 0 : -ESRCH;
	case LT_IOC_SELFTEST:
		if (!lt_session_may_probe())
			return -EPERM;
		lt_worker_ask(LT_JOB_SELFTEST);
		return 0;
	}
	return -ENOTTY;
}

/* Takes no lock: what the worker writes is whole once it is no longer busy. */
static int copy_status(struct lt_control_status __user *user)
{
	bool busy = lt_worker_is_busy();

	if (copy_to_user(user, &lt_status, sizeof(lt_status)))
		return -EFAULT;
	return put_user(busy, &user->busy);
}

static long device_ioctl(struct file *file, unsigned int command,
			 unsigned long arg)
{
	void __user *user = (void __user *)arg;
	int err;

	if (command == LT_IOC_VERSION)
		return LT_CONTROL_VERSION;
	if (command == LT_IOC_ARM)
		return arm(file, user);
	if (command == LT_IOC_FOLLOW)
		return lt_follow_read(file, user);
	if (command == LT_IOC_COPYING)
		return lt_copy_describe(user);
	if (command == LT_IOC_INSPECT)
		return lt_copy_inspect(user);
	if (command == LT_IOC_STATUS)
		return copy_status(user);
	if (command == LT_IOC_WAIT)
		return lt_worker_wait(WAIT_LIMIT) ?: copy_status(user);
	if (mutex_lock_killable(&lt_lock))
		return -EINTR;
	err = control(file, command);
	mutex_unlock(&lt_lock);
	return err;
}

static ssize_t device_read(struct file *file, char __user *to, size_t len,
			   loff_t *pos)
{
	return lt_results_read(file, to, len, pos, true);
}

int lt_open_as_admin(struct inode *inode, struct file *file)
{
	file->private_data = NULL; /* for lt_results_read() */
	return capable(CAP_SYS_ADMIN) ? nonseekable_open(inode, file) : -EPERM;
}

static int device_release(struct inode *inode, struct file *file)
{
	bool held;

	kvfree(file->private_data);
	mutex_lock(&lt_lock);
	held = lt_session && lt_session->holder == file;
	if (held) {
		lt_session_stop(lt_session, LT_STATE_STOPPED);
		lt_session->holder = NULL;
	}
	mutex_unlock(&lt_lock);
	if (held)
		lt_worker_wait_unless_stuck();
	return 0;
}

static const struct file_operations device_fops = {
	.owner = THIS_MODULE,
	.open = lt_open_as_admin,
	.read = device_read,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
};

struct miscdevice lt_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &device_fops,
	.mode = 0600,
};
