// SPDX-License-Identifier: GPL-2.0-only

#include <linux/module.h>

#include "files.h"
#include "report.h"

#define BYTES_GUESS SZ_64K

struct view {
	int (*show)(struct seq_file *m, const struct lt_session *session);
};

static struct view report_view = { lt_report_show };
static struct view snapshot_view = { lt_snapshot_show };

/* Fills the buffer at the first read, so that all reads see one moment. */
static int view_show(struct seq_file *m, void *unused)
{
	const struct view *view = m->private;
	int err;

	if (mutex_lock_killable(&lt_lock))
		return -EINTR;
	if (lt_session)
		lt_session_collect(lt_session);
	err = view->show(m, lt_session);
	mutex_unlock(&lt_lock);
	return err;
}

static int view_open(struct inode *inode, struct file *file)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return single_open_size(file, view_show, inode->i_private, BYTES_GUESS);
}

static const struct file_operations view_fops = {
	.owner = THIS_MODULE,
	.open = view_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = single_release,
};

static ssize_t reset_write(struct file *file, const char __user *text,
			   size_t len, loff_t *pos)
{
	bool reset;
	int err;

	err = kstrtobool_from_user(text, len, &reset);
	if (err)
		return err;
	if (!reset)
		return len;
	if (mutex_lock_killable(&lt_lock))
		return -EINTR;
	/* With no session, all is zero already. */
	lt_session_reset(lt_session);
	mutex_unlock(&lt_lock);
	return len;
}

static int reset_open(struct inode *inode, struct file *file)
{
	return capable(CAP_SYS_ADMIN) ? nonseekable_open(inode, file) : -EPERM;
}

static const struct file_operations reset_fops = {
	.owner = THIS_MODULE,
	.open = reset_open,
	.write = reset_write,
};

/*
 * Lockdown lets a file be read only if nobody may write it, and on RHEL only if
 * its mode is exactly 0444. view_open() is what keeps other users out.
 */
void lt_files_create(struct dentry *dir)
{
	debugfs_create_file("report", 0444, dir, &report_view, &view_fops);
	debugfs_create_file("snapshot", 0444, dir, &snapshot_view, &view_fops);
	debugfs_create_file("reset", 0200, dir, NULL, &reset_fops);
}
