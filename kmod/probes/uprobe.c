// SPDX-License-Identifier: GPL-2.0-only
/*
 * A uprobe on each line, entry and return. Programs get no return probe, because that
 * replaces the return address, which C++ unwinding does not survive.
 */

#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "probes/uprobe.h"

/* How far apart the segments of one program can be. */
#define MAX_SEGMENT_GAP SZ_8M

struct lt_uprobe {
	struct lt_probe probe;
	struct uprobe_consumer consumer;
	struct uprobe *uprobe;
	struct uprobe_consumer visitor; /* see lt_uprobe_refilter() */
};

/* Until the worker is free to notice debuggers again, no process gets a breakpoint. */
static bool paused;

#define uprobe_of(p) container_of(p, struct lt_uprobe, probe)
#define probe_of(c) (&container_of(c, struct lt_uprobe, consumer)->probe)

static int handler(struct uprobe_consumer *consumer,
		   LT_COMPAT_UPROBE_HANDLER_ARGS(struct pt_regs *regs))
{
	const struct lt_probe *probe = probe_of(consumer);
	const struct lt_target *target = lt_target_of(probe);
	unsigned long flags;

	/* fork() copies the breakpoints without asking wants_mm(). */
	if (target->fn.host.filter &&
	    lt_filter_shuns_current(target->fn.host.filter))
		return UPROBE_HANDLER_REMOVE;
	/* A traced process is about to lose its probes, one by one. */
	if (unlikely(lt_debugger_has_had(current->mm)) &&
	    !target->plan->calibrates)
		return 0;
	/* A program picks its own registers, and could name a kernel call's frame. */
	if (probe->place->frame_register != LT_NONE &&
	    lt_probe_frame(probe, regs) - 1 >= TASK_SIZE_MAX)
		return 0;
	local_irq_save(flags);
	if ((!probe->plain ||
	     !lt_probe_quick_hit(probe, regs, lt_host_clock)) &&
	    lt_probe_hit(probe, regs))
		lt_host_top()->host.bias = instruction_pointer(regs) -
					   probe->address;
	local_irq_restore(flags);
	return 0;
}
NOKPROBE_SYMBOL(handler);

/* Where @address is in the probed file, if it lies in the mapping of @probe. */
static nokprobe_inline unsigned long file_offset(const struct lt_probe *probe,
						 struct pt_regs *regs,
						 unsigned long address)
{
	return address ? address - instruction_pointer(regs) + probe->address :
			 0;
}

static void describe_hit(const struct lt_probe *probe, struct lt_hit *hit)
{
	void __user *slot = (void __user *)hit->callee +
			    probe->place->load_offset;
	struct pt_regs *regs = hit->context;
	const struct lt_probe *other;
	unsigned long back;

	hit->on_signal_stack = on_sig_stack(hit->frame - 1);
	if (probe->place->load &&
	    copy_from_user_nofault(&hit->callee, slot, sizeof(hit->callee)))
		hit->callee = 0;
	hit->callee = file_offset(probe, regs, hit->callee);
	if (!(probe->site->flags & LT_SITE_TAIL))
		return;
	back = file_offset(probe, regs, lt_arch_user_return(regs, hit->frame));
	lt_for_each_probe(other, lt_target_of(probe))
		if (other->address == back && other->site->flags & LT_SITE_BACK)
			hit->returns_to_site = lt_probe_is_placed(other);
}
NOKPROBE_SYMBOL(describe_hit);

/* Only the caller: the kernel cannot unwind a program. */
static unsigned int save_stack(const struct lt_call *call,
			       const struct lt_probe *probe,
			       struct pt_regs *regs, u64 *stack)
{
	*stack = file_offset(probe, regs,
			     lt_arch_user_return(regs, call->frame));
	return 1;
}
NOKPROBE_SYMBOL(save_stack);

#define for_each_mapping(vma, mm) \
	for (vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end))

/* Where @vma has the probe, if uprobes would put a breakpoint there; or 0. */
static unsigned long address_in(const struct vm_area_struct *vma,
				const struct lt_probe *probe)
{
	unsigned long offset = probe->address - (vma->vm_pgoff << PAGE_SHIFT);

	if (!vma->vm_file ||
	    file_inode(vma->vm_file) != lt_target_of(probe)->inode ||
	    (vma->vm_flags & (VM_MAYEXEC | VM_MAYSHARE | VM_WRITE)) !=
		    VM_MAYEXEC ||
	    offset >= vma->vm_end - vma->vm_start)
		return 0;
	return vma->vm_start + offset;
}

static struct vm_area_struct *find_code(struct mm_struct *mm,
					const struct lt_probe *probe)
{
	struct vm_area_struct *vma;

	for_each_mapping(vma, mm)
		if (vma->vm_flags & VM_EXEC && address_in(vma, probe))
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

static bool is_read_as_data(struct mm_struct *mm, const struct lt_probe *probe,
			    const struct vm_area_struct *code)
{
	struct vm_area_struct *vma;
	unsigned long address;

	for_each_mapping(vma, mm) {
		/* The loader fills the gaps in a library with unreadable ones. */
		if ((vma->vm_flags & (VM_READ | VM_EXEC)) != VM_READ)
			continue;
		address = address_in(vma, probe);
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
static bool is_for_mm(const struct lt_probe *probe, struct mm_struct *mm)
{
	const struct lt_target *target = lt_target_of(probe);
	const struct lt_filter *filter = target->fn.host.filter;
	const struct vm_area_struct *code;

	if (filter && !lt_filter_has_mm(filter, mm))
		return false;
	if (READ_ONCE(paused))
		return false;
	code = find_code(mm, probe);
	if (code && target->plan->calibrates)
		return !is_read_as_data(mm, probe, code);
	if (!code || lt_debugger_keeps_out(mm))
		return false;
	if (!is_read_as_data(mm, probe, code))
		return true;
	/* If the new mapping is the reader's, the code keeps its breakpoints. */
	if (mm != current->mm || !code->anon_vma)
		leave_out_reader(mm);
	return false;
}

static bool wants_mm(struct uprobe_consumer *consumer,
		     LT_COMPAT_UPROBE_FILTER_ARGS struct mm_struct *mm)
{
	return is_for_mm(probe_of(consumer), mm);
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

/* Takes hold of the file, and checks the plan against it. */
static int open_file(struct lt_target *target, int fd, char *message)
{
	const struct lt_plan *plan = target->plan;
	struct file *file = fget(fd);
	unsigned int i, j;

	target->file = file;
	if (!IS_ENABLED(CONFIG_UPROBES))
		return lt_fail(
			message, -EOPNOTSUPP,
			"%s: this kernel was built without CONFIG_UPROBES",
			plan->object);
	if (!file)
		return lt_fail(
			message, -EBADF,
			"%s: programs are measured with 'linetimes start' or 'linetimes record'",
			plan->object);
	if (!S_ISREG(file_inode(file)->i_mode) ||
	    !(file->f_mode & FMODE_READ) || !file->f_op->read_iter ||
	    file->f_op->read)
		return lt_fail(message, -EBADF, "%s is not a file of code",
			       plan->object);
	/* Uprobes would put the same breakpoints into whatever is written. */
	if (deny_write_access(file))
		return lt_fail(
			message, -ETXTBSY,
			"%s is open for writing: try again when it is complete",
			plan->object);
	/*
	 * On overlayfs, processes map the file of a layer below. A copy-up
	 * changes which, so it is looked up only once.
	 */
	target->inode = d_real_inode(file->f_path.dentry);
	ihold(target->inode);
	target->file_bytes = i_size_read(file_inode(file));
	for (i = 0; i < plan->nr_codes; i++)
		target->bases[i] = plan->codes[i].file_offset;
	for (i = 0; i < plan->nr_sites; i++) {
		for (j = 0; j < plan->sites[i].nr_places; j++) {
			const struct lt_plan_place *at =
				&plan->sites[i].places[j];

			if (!file_matches(file,
					  target->bases[at->code] + at->offset,
					  at))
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

/* The results must not keep a file system from being unmounted. */
static void close_file(struct lt_target *target)
{
	if (target->inode)
		allow_write_access(target->file);
	iput(target->inode);
	/* A kernel thread's fput() would finish only later. */
	if (target->file && current->flags & PF_KTHREAD)
		__fput_sync(target->file);
	else if (target->file)
		fput(target->file);
	target->inode = NULL;
	target->file = NULL;
}

static int add_uprobe(struct lt_probe *probe)
{
	struct lt_uprobe *up = uprobe_of(probe);

	if (lt_arch_uprobe_harms(probe->place))
		return -EOPNOTSUPP;
	up->consumer = (struct uprobe_consumer){ .handler = handler,
						 .filter = wants_mm };
	probe->insn = lt_arch_uprobe_insn(probe->place->bytes);
	up->uprobe = lt_compat_uprobe_register(lt_target_of(probe)->inode,
					       probe->address, &up->consumer);
	return PTR_ERR_OR_ZERO(up->uprobe);
}

static int arm_uprobes(struct lt_session *session, char *message)
{
	WRITE_ONCE(paused, false);
	return lt_probes_add(session, &lt_uprobe_ops, message);
}

static void disarm_uprobes(struct lt_session *session)
{
	struct lt_target *target;
	struct lt_probe *probe;

	lockdep_assert_held(&lt_probes_lock);
	lt_for_each_of_type(target, session, &lt_uprobe_ops) {
		lt_for_each_probe(probe, target)
			if (probe->registered)
				lt_compat_uprobe_unregister(
					uprobe_of(probe)->uprobe, target->inode,
					probe->address,
					&uprobe_of(probe)->consumer);
		uprobe_unregister_sync();
		close_file(target);
		lt_probes_progress();
	}
}

static bool has_breakpoint(struct task_struct *task, struct mm_struct *mm,
			   const struct lt_probe *probe)
{
	const struct vm_area_struct *code;
	unsigned long address = 0;
	u8 code_bytes[LT_TRAP_BYTES];

	mmap_read_lock(mm);
	code = find_code(mm, probe);
	/* A breakpoint lies in a private copy of its page. */
	if (code && code->anon_vma)
		address = address_in(code, probe);
	mmap_read_unlock(mm);
	return address &&
	       access_process_vm(task, address, code_bytes, LT_TRAP_BYTES,
				 FOLL_FORCE) == LT_TRAP_BYTES &&
	       lt_arch_is_trap(code_bytes);
}

/* Whether the memory of @task has any of the target's breakpoints. */
bool lt_uprobe_is_in(const struct lt_target *target, struct task_struct *task)
{
	struct mm_struct *mm = get_task_mm(task);
	const struct lt_probe *probe;
	bool found = false;

	if (!mm)
		return false;
	lt_for_each_probe(probe, target)
		if (!found && probe->registered)
			found = has_breakpoint(task, mm, probe);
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

static bool wants_the_same(struct uprobe_consumer *visitor,
			   LT_COMPAT_UPROBE_FILTER_ARGS struct mm_struct *mm)
{
	return is_for_mm(
		&container_of(visitor, struct lt_uprobe, visitor)->probe, mm);
}

/*
 * Takes the breakpoints out of processes that wants_mm() now refuses, and with @add
 * puts them into those that it accepts. uprobe_apply() is not exported, but a consumer
 * that comes and leaves has that effect.
 */
int lt_uprobe_refilter(struct lt_target *target, bool add)
{
	struct lt_probe *probe;
	struct uprobe *uprobe;
	int err = 0;

	lockdep_assert_held(&lt_probes_lock);
	lt_for_each_probe(probe, target) {
		struct uprobe_consumer *visitor = &uprobe_of(probe)->visitor;

		/* Disarming takes them out of every process. */
		if (!probe->registered || lt_probes_cancelled())
			continue;
		*visitor = (struct uprobe_consumer){
			.handler = ignore_hit,
			.filter = add ? wants_the_same : wants_nothing
		};
		uprobe = lt_compat_uprobe_register(target->inode,
						   probe->address, visitor);
		if (IS_ERR(uprobe))
			err = PTR_ERR(uprobe);
		else
			lt_compat_uprobe_unregister(uprobe, target->inode,
						    probe->address, visitor);
	}
	uprobe_unregister_sync();
	return err;
}

static int set_paused(struct lt_session *session, bool pause)
{
	struct lt_target *target;
	int err = 0;

	WRITE_ONCE(paused, pause);
	lt_for_each_target(target, session)
		if (target->ops == &lt_uprobe_ops)
			err = lt_uprobe_refilter(target, !pause) ?: err;
	return err;
}

static void pause_uprobes(struct lt_session *session)
{
	set_paused(session, true);
}

static int resume_uprobes(struct lt_session *session)
{
	return set_paused(session, false);
}

static u16 kind_of(const struct lt_probe *probe)
{
	return LT_KIND_UPROBE | lt_kind_of_insn(probe->insn);
}

/* An offset that is larger than the file stands for an address in another. */
static u64 export_address(const struct lt_target *target, u64 offset,
			  char *names, size_t *used)
{
	return offset < target->file_bytes ? offset : 0;
}

const struct lt_probe_ops lt_uprobe_ops = {
	.probe_bytes = sizeof(struct lt_uprobe),
	.in_program = true,
	.traps_per_hit = 2,
	.open = open_file,
	.close = close_file,
	.arm = arm_uprobes,
	.disarm = disarm_uprobes,
	.pause = pause_uprobes,
	.resume = resume_uprobes,
	.add = add_uprobe,
	.kind = kind_of,
	.describe_hit = describe_hit,
	.save_stack = save_stack,
	.export_address = export_address,
};
