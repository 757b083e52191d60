// SPDX-License-Identifier: GPL-2.0-only

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/sched/mm.h>

#include "compat.h"
#include "debugger.h"
#include "filter.h"
#include "message.h"
#include "probe.h"
#include "session.h"
#include "uprobe.h"
#include "worker.h"
#include "x86.h"

/* How far apart the segments of one program can be. */
#define MAX_SEGMENT_GAP SZ_8M

static int handler(struct uprobe_consumer *consumer,
		   LT_COMPAT_UPROBE_HANDLER_ARGS(struct pt_regs *regs))
{
	struct lt_site *site = container_of(consumer, struct lt_site, consumer);

	/* fork() copies the breakpoints without asking wants_mm(). */
	if (site->fn->filter && lt_filter_shuns_current(site->fn->filter))
		return UPROBE_HANDLER_REMOVE;
	/* A traced process is about to lose its probes, one by one. */
	if (likely(!lt_debugger_has_had(current->mm)) || site->fn->plan->ruler)
		lt_probe_user(site, regs);
	return 0;
}
NOKPROBE_SYMBOL(handler);

#define for_each_mapping(vma, mm) \
	for (vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end))

/* Where @vma has the site, if uprobes would put a breakpoint there; or 0. */
static unsigned long address_in(const struct vm_area_struct *vma,
				const struct lt_site *site)
{
	unsigned long offset = site->address - (vma->vm_pgoff << PAGE_SHIFT);

	if (!vma->vm_file || file_inode(vma->vm_file) != site->fn->inode ||
	    (vma->vm_flags & (VM_MAYEXEC | VM_MAYSHARE | VM_WRITE)) !=
		    VM_MAYEXEC ||
	    offset >= vma->vm_end - vma->vm_start)
		return 0;
	return vma->vm_start + offset;
}

static struct vm_area_struct *find_code(struct mm_struct *mm,
					const struct lt_site *site)
{
	struct vm_area_struct *vma;

	for_each_mapping(vma, mm)
		if (vma->vm_flags & VM_EXEC && address_in(vma, site))
			break;
	return vma;
}

/* The data before and after a program's code may share a page with it. */
static bool borders_on(const struct vm_area_struct *vma, unsigned long address,
		       const struct vm_area_struct *code)
{
	if (vma->vm_start < code->vm_start)
		return address >= vma->vm_end - PAGE_SIZE &&
		       code->vm_start - vma->vm_end <= MAX_SEGMENT_GAP;
	return address < vma->vm_start + PAGE_SIZE &&
	       vma->vm_start - code->vm_end <= MAX_SEGMENT_GAP;
}

static bool is_read_as_data(struct mm_struct *mm, const struct lt_site *site,
			    const struct vm_area_struct *code)
{
	struct vm_area_struct *vma;
	unsigned long address;

	for_each_mapping(vma, mm) {
		/* The loader fills the gaps in a library with unreadable ones. */
		if ((vma->vm_flags & (VM_READ | VM_EXEC)) != VM_READ)
			continue;
		address = address_in(vma, site);
		if (address && !borders_on(vma, address, code))
			return true;
	}
	return false;
}

static void leave_out_reader(struct mm_struct *mm)
{
	struct lt_left_out reader = {};
	struct task_struct *task;

	rcu_read_lock();
	for_each_process(task) {
		if (READ_ONCE(task->mm) != mm)
			continue;
		lt_task_describe(&reader.task, task);
		lt_session_leave_out(&reader);
	}
	rcu_read_unlock();
}

/*
 * Uprobes puts its breakpoints into every private mapping of the file, also one
 * that git has made to read it, and asks only about the process as a whole. So a
 * process gets them only if it runs this code and does not also read it.
 *
 * The caller holds the mmap lock, except after handler() has shunned the process;
 * then the first test fails.
 */
static bool wants_mm(struct uprobe_consumer *consumer,
		     LT_COMPAT_UPROBE_FILTER_ARGS struct mm_struct *mm)
{
	struct lt_site *site = container_of(consumer, struct lt_site, consumer);
	const struct lt_function *fn = site->fn;
	const struct vm_area_struct *code;

	if (fn->filter && !lt_filter_has_mm(fn->filter, mm))
		return false;
	code = find_code(mm, site);
	if (!code || (!fn->plan->ruler && lt_debugger_keeps_out(mm)))
		return false;
	if (!is_read_as_data(mm, site, code))
		return true;
	/* If the new mapping is the reader's, the code keeps its breakpoints. */
	if (!fn->plan->ruler && (mm != current->mm || !code->anon_vma))
		leave_out_reader(mm);
	return false;
}

static bool file_matches(struct file *file, loff_t pos,
			 const struct lt_plan_place *place)
{
	u8 bytes[LT_MAX_INSN_BYTES];
	unsigned int i;

	if (kernel_read(file, bytes, place->len, &pos) != place->len)
		return false;
	for (i = 0; i < place->len; i++)
		if (!(place->wild & BIT(i)) && bytes[i] != place->bytes[i])
			return false;
	return true;
}

/* Gives the offset of each code, and checks the plan against the file. */
int lt_uprobe_locate(struct lt_function *fn, unsigned long *bases,
		     char *message)
{
	const struct lt_plan_function *plan = fn->plan;
	unsigned int i, j;

	if (!IS_ENABLED(CONFIG_UPROBES))
		return lt_fail(
			message, -EOPNOTSUPP,
			"%s: this kernel was built without CONFIG_UPROBES",
			plan->object);
	if (!fn->file)
		return lt_fail(
			message, -EBADF,
			"%s: programs are measured with 'linetimes start' or 'linetimes record'",
			plan->object);
	if (!S_ISREG(file_inode(fn->file)->i_mode) ||
	    !(fn->file->f_mode & FMODE_READ) || !fn->file->f_op->read_iter ||
	    fn->file->f_op->read)
		return lt_fail(message, -EBADF, "%s is not a file of code",
			       plan->object);
	/* Uprobes would put the same breakpoints into whatever is written. */
	if (deny_write_access(fn->file))
		return lt_fail(
			message, -ETXTBSY,
			"%s is open for writing: try again when it is complete",
			plan->object);
	/*
	 * On overlayfs, processes map the file of a layer below. A copy-up
	 * changes which, so it is looked up only once.
	 */
	fn->inode = d_real_inode(fn->file->f_path.dentry);
	ihold(fn->inode);
	fn->file_bytes = i_size_read(file_inode(fn->file));
	for (i = 0; i < plan->nr_codes; i++)
		bases[i] = plan->codes[i].file_offset;
	for (i = 0; i < plan->nr_sites; i++) {
		for (j = 0; j < plan->sites[i].nr_places; j++) {
			const struct lt_plan_place *at =
				&plan->sites[i].places[j];

			if (!file_matches(fn->file,
					  bases[at->code] + at->offset, at))
				return lt_fail(
					message, -ENOEXEC,
					"%s: the code at %s+%#x is not what the plan says: make a new plan",
					plan->object,
					plan->codes[at->code].symbol,
					at->offset);
		}
	}
	return 0;
}

/* Arms @site at its place and address. */
int lt_uprobe_register(struct lt_site *site)
{
	if (lt_arch_uprobe_harms(site->place))
		return -EOPNOTSUPP;
	memset(&site->consumer, 0, sizeof(site->consumer));
	site->consumer.handler = handler;
	site->consumer.filter = wants_mm;
	site->insn = lt_arch_uprobe_insn(site->place->bytes);
	site->uprobe = lt_compat_uprobe_register(site->fn->inode, site->address,
						 &site->consumer);
	return PTR_ERR_OR_ZERO(site->uprobe);
}

static bool has_breakpoint(struct task_struct *task, struct mm_struct *mm,
			   const struct lt_site *site)
{
	const struct vm_area_struct *code;
	unsigned long address = 0;
	u8 opcode;

	mmap_read_lock(mm);
	code = find_code(mm, site);
	/* A breakpoint lies in a private copy of its page. */
	if (code && code->anon_vma)
		address = address_in(code, site);
	mmap_read_unlock(mm);
	return address &&
	       access_process_vm(task, address, &opcode, sizeof(opcode),
				 FOLL_FORCE) == sizeof(opcode) &&
	       lt_arch_is_trap(opcode);
}

/* Whether the memory of @task has any of the function's breakpoints. */
bool lt_uprobe_is_in(const struct lt_function *fn, struct task_struct *task)
{
	struct mm_struct *mm = get_task_mm(task);
	const struct lt_site *site;
	bool found = false;

	if (!mm)
		return false;
	lt_for_each_site(site, fn)
		if (!found && site->registered)
			found = has_breakpoint(task, mm, site);
	mmput(mm);
	return found;
}

static int ignore_hit(struct uprobe_consumer *consumer,
		      LT_COMPAT_UPROBE_HANDLER_ARGS(struct pt_regs *regs))
{
	return 0;
}

static bool wants_nothing(struct uprobe_consumer *consumer,
			  LT_COMPAT_UPROBE_FILTER_ARGS struct mm_struct *mm)
{
	return false;
}

/*
 * Takes the breakpoints out of processes that wants_mm() now refuses.
 * uprobe_apply() is not exported, but a consumer that leaves has that effect.
 */
void lt_uprobe_refilter(struct lt_function *fn)
{
	struct uprobe *uprobe;
	struct lt_site *site;

	lt_for_each_site(site, fn) {
		/* That job takes them out of every process. */
		if (lt_worker_has(LT_JOB_DISARM))
			break;
		if (!site->registered)
			continue;
		site->visitor = (struct uprobe_consumer){
			.handler = ignore_hit,
			.filter = wants_nothing,
		};
		uprobe = lt_compat_uprobe_register(fn->inode, site->address,
						   &site->visitor);
		if (!IS_ERR(uprobe))
			lt_compat_uprobe_unregister(uprobe, fn->inode,
						    site->address,
						    &site->visitor);
	}
	uprobe_unregister_sync();
}

void lt_uprobe_unregister(struct lt_function *fn)
{
	struct lt_site *site;
	bool any = false;

	lt_for_each_site(site, fn) {
		if (!site->registered)
			continue;
		lt_compat_uprobe_unregister(site->uprobe, fn->inode,
					    site->address, &site->consumer);
		any = true;
	}
	if (any)
		uprobe_unregister_sync();
	lt_uprobe_put_file(fn);
}

/* The results must not keep a file system from being unmounted. */
void lt_uprobe_put_file(struct lt_function *fn)
{
	if (fn->inode)
		allow_write_access(fn->file);
	iput(fn->inode);
	/* A kernel thread's fput() would finish only later. */
	if (fn->file && current->flags & PF_KTHREAD)
		__fput_sync(fn->file);
	else if (fn->file)
		fput(fn->file);
	fn->inode = NULL;
	fn->file = NULL;
}
