/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What passes between the BPF programs and the tool. The programs only log events;
 * replay.c feeds those to the core, in the order of their times.
 *
 * Programs on kprobes never nest on a CPU, so each CPU has a ring for them that needs
 * no lock and no helper. The other programs can interrupt each other, and share one of
 * the kernel's ring buffers. They log only for a task that may have a call open.
 */
#ifndef LT_EVENTS_H
#define LT_EVENTS_H

#include <linux/types.h>

#include "bpf-arch.h"

#define ____cacheline_aligned __attribute__((__aligned__(64)))

#define MAX_CHAINS 20 /* at one address */
#define MAX_LINKS 9 /* a load, and the reads of an expression */
#define MAX_LAST_BYTES 72
#define MAX_CALLERS 16
#define MAX_TRACE 56
#define SAMPLE_NS (1000000000 / 997)
#define MAX_PERIODS 16
#define NR_OPEN 8 /* a power of two */
#define NO_WORD 0xff
/* In the program for uprobes, the tool puts the number of a point in its place. */
#define POINT_PLACEHOLDER 0x7a5a5a5a

enum event_kind {
	EVENT_FULL, /* struct full_event */
	EVENT_RETURN, /* struct return_event */
	EVENT_LOSING, /* the CPU's ring is full ... */
	EVENT_FOUND, /* ... and has room again */
	EVENT_LEAVES, /* the CPU; this and the next two are a struct trace_event */
	EVENT_WAKING,
	EVENT_SAMPLE,
	EVENT_WOKEN,
	EVENT_ARRIVES,
	EVENT_INTERRUPT, /* one begins or ends */
	EVENT_EXEC,
	EVENT_EXIT,
};

/* What a CPU is running. */
#define IN_HARD_IRQ 1
#define IN_SOFTIRQ 2

/* A plain hit is only this. */
struct event {
	__u64 ns;
	__u64 task; /* its address */
	union {
		__u64 sp;
		struct {
			__u32 cpu;
			__u8 context;
			__u8 changed; /* the bit of that which an interrupt has flipped */
			__u8 preempted;
			__u8 untracked; /* there was no room to remember the task */
		};
	};
	/* The low half of a hit's address, whose top bit is set; or EVENT_WHAT(). */
	__u32 what;
	union {
		__s32 bp_from_sp;
		__u32 point;
		__u32 periods; /* that a sample stands for */
	};
};

#define EVENT_WHAT(kind, bytes) ((kind) | (bytes) << 8)

/* The way from a register to some bytes, as in struct lt_expr. */
struct chain {
	__s64 start; /* added to the register */
	__s32 offsets[MAX_LINKS];
	__u8 word; /* of the registers, or NO_WORD */
	__u8 nr_links;
	__u8 last_bytes;
	__u8 is_string;
};

/* What was found on that way. Each link but the last of a chain has a pointer. */
struct capture {
	struct {
		__u64 address, pointer;
	} links[MAX_LINKS];
	__u32 nr_pointers;
	__u32 last_bytes; /* 0 if the chain broke off */
	__u8 last[MAX_LAST_BYTES]; /* from the address after the pointers' */
};

struct event_task {
	__u32 tid, pid;
	char comm[16];
};

/* A hit that may start or end a call, or needs other registers. Captures follow. */
struct full_event {
	struct event event;
	__u64 end_ns;
	__u64 words[NR_SAVED_WORDS + 1];
	__u64 ip;
	__u64 return_address; /* at an entry; or 0 */
	struct event_task task;
	__u8 context;
	__u8 in_cgroup;
	__u8 is_own;
	__u8 nr_captures;
};

/* Captures may follow. If there are callers, MAX_CALLERS words end the event. */
struct return_event {
	struct event event;
	__u64 result;
	__u32 extra_ns; /* that those took */
	__u16 nr_captures;
	__u16 nr_callers;
};

/* Without --stacks, it ends before the names. */
struct trace_event {
	struct event event;
	struct event_task task;
	__u64 user_ip;
	__u64 nr;
	__u64 ips[MAX_TRACE];
};

#define MAX_EVENT_BYTES                                                    \
	(sizeof(struct full_event) + MAX_CHAINS * sizeof(struct capture) + \
	 MAX_CALLERS * sizeof(__u64))

/* An address that has full events. */
struct point_setup {
	__u64 slow_ns; /* a call that takes longer gets its callers */
	__u64 dropped; /* hits for which the ring had no room */
	__u8 is_entry;
	__u8 has_return; /* a kretprobe */
	__u8 starts; /* calls that no kretprobe ends */
	__u8 nr_chains;
	__u16 nr_return_chains; /* these come after the others */
	__u16 skips_tool; /* it has the uprobes too, so that the command inherits them */
	struct chain chains[MAX_CHAINS];
};

/* What moves with a task, on and off the CPU. */
struct task_state {
	__u32 depth; /* kretprobes that are pending */
	__u16 sticky; /* it has begun other calls, whose end is not known here */
	__u16 in_softirq;
	struct {
		__u64 frame, slow_at_ns, point;
	} open[NR_OPEN];
};

/* An event that begins near the end of the ring runs on into the slack after it. */
struct cpu_ring {
	__u64 head;
	__u64 dropped;
	__u64 sampled_ns;
	__u32 last_what, last_point; /* of a full event */
	__u32 losing;
	__u32 in_hard_irq;
	struct task_state state;
	__u64 tail ____cacheline_aligned; /* written by the tool */
	__u8 data[] ____cacheline_aligned;
};

/* Fixed before the programs are loaded. */
struct settings {
	__u64 ring_bytes; /* a power of two */
	__u64 shared_bytes;
	__u32 max_chains, max_return_chains; /* of any one point */
	__u32 tool_pid;
	__u32 stacks;
	__u32 by_cgroup;
	__u32 by_own;
};

#define PEEK_BYTES 32

/* Both sides write this. */
struct shared {
	__u64 dropped; /* from the ring buffer */
	__u64 loose_forks; /* a descendant without an anchor has made a task */
	__u64 vmalloc_start, vmalloc_end;
	__u8 peeked[PEEK_BYTES];
};

#endif
