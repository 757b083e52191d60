// SPDX-License-Identifier: GPL-2.0-only
/* Runs the tool to plan the functions of func=. */

#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/umh.h>

#include "session.h"

#define TIME_LIMIT_S 300
#define MAX_ERROR_BYTES 4096
#define FIRST_TARGET 3 /* in argv */

enum {
	INPUT,
	OUTPUT,
	ERRORS,
	NR_FILES
};

struct helper {
	char *argv[FIRST_TARGET + LT_MAX_FUNCTIONS + 1];
	struct file *files[NR_FILES];
	struct work_struct work;
	struct completion done;
	int status; /* as from wait(2), or an error */
	struct mutex lock; /* covers pid and cancelled */
	struct pid *pid;
	bool cancelled;
};

/* Runs in the new process, which has no open files yet. */
static int set_up(struct subprocess_info *info, struct cred *cred)
{
	struct helper *helper = info->data;
	unsigned int i;
	int err;

	mutex_lock(&helper->lock);
	helper->pid = get_task_pid(current, PIDTYPE_TGID);
	err = helper->cancelled ? -EINTR : 0;
	mutex_unlock(&helper->lock);

	current->signal->rlim[RLIMIT_FSIZE].rlim_cur = SZ_1G;
	for (i = 0; i < NR_FILES && !err; i++) {
		int fd = get_unused_fd_flags(0);

		if (fd < 0)
			return fd;
		fd_install(fd, get_file(helper->files[i]));
	}
	return err;
}

static void execute(struct work_struct *work)
{
	static const char *const envp[] = {
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/", NULL
	};
	struct helper *helper = container_of(work, struct helper, work);
	struct subprocess_info *info;

	info = call_usermodehelper_setup(helper->argv[0], helper->argv,
					 (char **)envp, GFP_KERNEL, set_up,
					 NULL, helper);
	/* No worker is ever killed, but a killable wait is no hung task. */
	helper->status =
		info ? call_usermodehelper_exec(info,
						UMH_WAIT_PROC | UMH_KILLABLE) :
		       -ENOMEM;
	complete(&helper->done);
}

/*
 * A worker waits for the process, so that we can kill it and still outlive it:
 * set_up() is our code, and a failed init frees that at once.
 */
static int run(struct helper *helper, const char *path)
{
	long left;

	put_pid(helper->pid);
	helper->pid = NULL;
	helper->argv[0] = (char *)path;
	reinit_completion(&helper->done);
	queue_work(lt_wq, &helper->work);
	left = wait_for_completion_killable_timeout(&helper->done,
						    TIME_LIMIT_S * HZ);
	if (left <= 0) {
		mutex_lock(&helper->lock);
		helper->cancelled = true;
		if (helper->pid)
			kill_pid(helper->pid, SIGKILL, 1);
		mutex_unlock(&helper->lock);
	}
	flush_work(&helper->work);
	if (left <= 0)
		return left ? -EINTR : -ETIMEDOUT;
	return helper->status;
}

static char *read_file(struct file *file, size_t max_bytes, u32 *bytes)
{
	size_t size = min_t(loff_t, i_size_read(file_inode(file)), max_bytes);
	char *text = lt_calloc(size + 1, 1);
	loff_t pos = 0;

	if (text && size && kernel_read(file, text, size, &pos) != size) {
		kvfree(text);
		return NULL;
	}
	*bytes = size;
	return text;
}

/* Returns false if the helper has said nothing. */
static bool log_errors(struct helper *helper)
{
	char *text, *rest, *line;
	u32 bytes = 0;

	text = read_file(helper->files[ERRORS], MAX_ERROR_BYTES, &bytes);
	for (rest = text; (line = strsep(&rest, "\n"));)
		if (*line)
			pr_err("%s\n",
			       line + str_has_prefix(line,
						     KBUILD_MODNAME ": "));
	kvfree(text);
	return bytes;
}

static int explain(struct helper *helper, const char *path, int status)
{
	if (status == -ENOENT)
		pr_err("func= needs the tool, and there is no %s: run 'make install', or give helper=PATH\n",
		       path ?: "/usr/local/bin/linetimes or /usr/bin/linetimes");
	else if (status == -ETIMEDOUT)
		pr_err("%s made no plan in %d s: use 'linetimes start', which has no time limit\n",
		       helper->argv[0], TIME_LIMIT_S);
	else if (status != -EINTR && !log_errors(helper))
		pr_err("%s gave no plan and no reason (status %d); a security policy may silence it: use 'linetimes start', which needs no helper\n",
		       helper->argv[0], status);
	return status < 0 ? status : -EINVAL;
}

static int split_targets(struct helper *helper, char *targets)
{
	unsigned int nr = 0;
	char *target;

	while ((target = strsep(&targets, ","))) {
		target = strim(target);
		if (!*target)
			continue;
		if (nr == LT_MAX_FUNCTIONS) {
			pr_err("func= takes at most %d functions\n", nr);
			return -E2BIG;
		}
		helper->argv[FIRST_TARGET + nr++] = target;
	}
	if (!nr)
		pr_err("func= names no function\n");
	return nr ? 0 : -EINVAL;
}

static int run_planner(struct helper *helper, const char *path, void **table,
		       u32 *bytes)
{
	unsigned int i;
	int status;

	for (i = 0; i < NR_FILES; i++) {
		/* These grow, so they are accounted for by the page. */
		struct file *file = shmem_file_setup(KBUILD_MODNAME, 0,
						     LT_COMPAT_NORESERVE);

		if (IS_ERR(file))
			return PTR_ERR(file);
		helper->files[i] = file;
	}
	status = run(helper, path ?: "/usr/local/bin/linetimes");
	if (status == -ENOENT && !path)
		status = run(helper, "/usr/bin/linetimes");
	if (status || !i_size_read(file_inode(helper->files[OUTPUT])))
		return explain(helper, path, status);
	/* One byte too many, so that the table's check refuses it. */
	*table =
		read_file(helper->files[OUTPUT], LT_MAX_TABLE_BYTES + 1, bytes);
	return *table ? 0 : -ENOMEM;
}

/* @path is NULL for the installed tool. A failure's reason goes to the log. */
int lt_helper_plan(const char *path, const char *targets, void **table,
		   u32 *bytes)
{
	struct helper helper = { .argv = { NULL, "table", "--" } };
	char *words = kstrdup(targets, GFP_KERNEL);
	unsigned int i;
	int err;

	if (!words)
		return -ENOMEM;
	INIT_WORK_ONSTACK(&helper.work, execute);
	init_completion(&helper.done);
	mutex_init(&helper.lock);

	err = split_targets(&helper, words) ?:
		      run_planner(&helper, path, table, bytes);

	for (i = 0; i < NR_FILES && helper.files[i]; i++)
		fput(helper.files[i]);
	put_pid(helper.pid);
	destroy_work_on_stack(&helper.work);
	kfree(words);
	return err;
}
