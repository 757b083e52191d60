/* SPDX-License-Identifier: GPL-2.0-only */
/* Probes of every type. Each type is a table of operations in a file of its own. */
#ifndef _LT_PROBE_H
#define _LT_PROBE_H

#include "session.h"

/*
 * A probe's kind: all that bears on its cost. Where calibration has no probe of the
 * same kind, the one that agrees in the most high bits stands in.
 */
enum lt_kind {
	LT_KIND_SHARED = BIT(0), /* behind an aggregate kprobe */
	LT_KIND_POST = BIT(1), /* has a post-handler */
	LT_KIND_INSN_SHIFT = 2, /* three bits of enum lt_insn */
	LT_KIND_BOOSTED = BIT(5), /* stepped without a second trap */
	LT_KIND_EMULATED = BIT(6),
	LT_KIND_JUMP = BIT(7),
	LT_KIND_FTRACE = BIT(8),
	LT_KIND_KRETPROBE = BIT(9),
	LT_KIND_UPROBE = BIT(10),
	LT_KIND_OFF = BIT(11), /* somebody has disabled all kprobes */
	LT_KIND_STAMP =
		BIT(12), /* with LT_KIND_POST, it always calls the module */
};

/* The probe of one site. Each type's own structure starts with this. */
struct lt_probe {
	/* All that the usual hit reads. */
	unsigned long key_offset; /* from the frame register to lt_call_key() */
	u32 frame_register; /* its offset in struct pt_regs */
	u32 tag;

	struct lt_site *site;
	const struct lt_plan_place *place;
	const struct lt_plan_source *sources; /* of its place */
	u32 nr_sources;
	long frame_offset;
	unsigned long address; /* in a program, the offset in its file */
	u32 missed_seen;
	u32 serial; /* in the order of registration */
	int error; /* why the kernel refused it */
	u16 kind;
	u8 insn; /* enum lt_insn */
	bool plain; /* it only logs a hit */
	bool registered;
	bool dropped; /* because its inlined copy is incomplete */
	bool changed; /* its kind, since it was calibrated */
};

/* A type of probe. A type that has no use for an operation leaves it NULL. */
struct lt_probe_ops {
	size_t probe_bytes;
	bool in_program;
	unsigned int traps_per_hit; /* roughly, until it has been calibrated */

	/* What the kernel will allocate for these probes. */
	size_t (*kernel_bytes)(const struct lt_plan *plan,
			       unsigned int maxactive);
	/* Run in the task that asks for the session, and whose @fd it is. */
	int (*open)(struct lt_target *target, int fd, char *message);
	void (*close)(struct lt_target *target);

	/* The worker calls these for each type. disarm() also follows a failure. */
	int (*arm)(struct lt_session *session, char *message);
	void (*disarm)(struct lt_session *session);
	/* Between these two, the probes cost nothing and no handler changes a chain. */
	void (*pause)(struct lt_session *session);
	int (*resume)(struct lt_session *session);
	/* For lt_probes_add(): tries the probe at its address. */
	int (*add)(struct lt_probe *probe);
	const char *(*explain_refusal)(int error);

	u16 (*kind)(const struct lt_probe *probe);
	unsigned long (*missed)(const struct lt_probe *probe);
	/* Completes a hit that is not the usual one. */
	void (*describe_hit)(const struct lt_probe *probe, struct lt_hit *hit);
	/* The callers of a call that ends at @probe, or at its return if NULL. */
	unsigned int (*save_stack)(const struct lt_call *call,
				   const struct lt_probe *probe,
				   struct pt_regs *regs, u64 *stack);
	/* Turns a callee or a caller into what struct lt_results describes. */
	u64 (*export_address)(const struct lt_target *target, u64 address,
			      char *names, size_t *used);
};

extern const struct lt_probe_ops lt_kprobe_ops, lt_uprobe_ops, lt_copy_ops;
/* In the order of arming. */
extern const struct lt_probe_ops *const lt_probe_types[LT_NR_PROBE_TYPES];

static __always_inline struct lt_probe *
lt_probe_at(const struct lt_target *target, unsigned int site)
{
	return target->probes + site * target->ops->probe_bytes;
}

static __always_inline struct lt_target *
lt_target_of(const struct lt_probe *probe)
{
	return container_of(probe->site->fn, struct lt_target, fn);
}

#define lt_for_each_probe(probe, target)                            \
	for (probe = (target)->probes;                              \
	     probe < lt_probe_at(target, (target)->plan->nr_sites); \
	     probe = (void *)probe + (target)->ops->probe_bytes)

#define lt_for_each_of_type(target, session, type) \
	lt_for_each_probed(target, session)        \
		if ((target)->ops == (type))

static __always_inline bool lt_probe_is_placed(const struct lt_probe *probe)
{
	return probe->place && !probe->error && !probe->dropped;
}

static __always_inline unsigned long
lt_probe_frame(const struct lt_probe *probe, struct pt_regs *regs)
{
	return lt_arch_register(regs, probe->frame_register) +
	       probe->frame_offset;
}

/* The usual hit of a plain probe. Returns false if lt_probe_hit() must follow. */
static __always_inline bool lt_probe_quick_hit(const struct lt_probe *probe,
					       struct pt_regs *regs,
					       u64 (*clock)(void))
{
	struct lt_call *call = lt_core_quick_call(
		lt_arch_register(regs, probe->frame_register) +
		probe->key_offset);

	if (likely(call))
		lt_log_push(call, probe->tag, clock());
	return call;
}

static inline u16 lt_kind_of_insn(enum lt_insn insn)
{
	return insn == LT_INSN_STEPPED ?
		       0 :
		       insn << LT_KIND_INSN_SHIFT | LT_KIND_EMULATED;
}

/* The session has been stopped, so whatever the worker is doing may end. */
static inline bool lt_probes_cancelled(void)
{
	return lt_worker_has(LT_JOB_DISARM);
}

static inline void lt_probes_progress(void)
{
	WRITE_ONCE(lt_status.progress, lt_status.progress + 1);
}

bool lt_probe_is_plain_entry(const struct lt_probe *probe);
bool lt_probe_take_hit(const struct lt_probe *probe, struct pt_regs *regs,
		       u64 ticks);
bool lt_probe_hit(const struct lt_probe *probe, struct pt_regs *regs);
int lt_probes_add(struct lt_session *session, const struct lt_probe_ops *ops,
		  char *message);
enum lt_mechanism lt_probe_mechanism(const struct lt_probe *probe);

#endif
