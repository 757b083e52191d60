/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What passes between the tool and the module. This is private to one release:
 * change LT_CONTROL_VERSION with any of it.
 *
 * The tool controls the module by ioctl on /dev/linetimes, because lockdown refuses
 * every debugfs file that can be written. It reads the results from
 * linetimes/snapshot in debugfs. Reading the device gives the same and clears them,
 * and a call that is in flight then counts in the next results.
 */
#ifndef _LT_CONTROL_H
#define _LT_CONTROL_H

#include <linux/ioctl.h>

#include "core/stats.h"
#include "table.h"

#define LT_MAX_PIDS 64
#define LT_MAX_COMMS 16
#define LT_CPUS_SIZE 256
#define LT_CGROUP_SIZE 256
#define LT_MESSAGE_SIZE 512
#define LT_DEFAULT_ACTIVE 4096
#define LT_MAX_ACTIVE (1 << 20)
#define LT_MAX_LEFT_OUT 8U
#define LT_NR_OLDEST 10
#define LT_NR_GAPS 128
#define LT_NAME_SIZE 64

/* A call counts if it passes each kind of filter that is set. */
struct lt_control_filter {
	__u64 slower_than_ns;
	__u32 nr_pids;
	__u32 nr_comms;
	__s32 pids[LT_MAX_PIDS]; /* processes, as the caller numbers them */
	char comms[LT_MAX_COMMS][LT_COMM_SIZE];
	char cpus[LT_CPUS_SIZE]; /* such as "0-3,8"; empty for all */
	char cgroup[LT_CGROUP_SIZE]; /* a name for reports; empty for none */
	__s32 cgroup_fd; /* its directory, in the version 2 hierarchy */
	__u32 own; /* only the caller's descendants */
};

struct lt_control_arm {
	__u64 table; /* its address */
	__u32 table_bytes;
	/* For these two, 0 leaves it to the module's parameter. */
	__u32 maxactive;
	__u32 max_overhead; /* percent, 1 to 100 */
	__u8 stacks; /* --stacks */
	__u8 follows; /* --follow */
	__u8 pauses; /* --on-overload pause */
	__u8 padding;
	__u32 sample; /* --sample; or 0 */
	__u32 more_padding;
	char stub[LT_NAME_SIZE]; /* the module that has the copies, if any */
	/* For each function in a program: that file, open for reading. */
	__s32 fds[LT_MAX_PLANS];
	struct lt_control_filter filter;
	char message[LT_MESSAGE_SIZE]; /* out: why it failed */
};

/* What a copy refers to in the module. */
struct lt_control_copying {
	__u64 enter, leave, hit;
	__u64 idle; /* a function that only returns */
	__u64 stamped, countdowns; /* for each CPU */
	__u32 reads_cycles; /* the clock is the processor's counter */
	__u32 moves_faults; /* an entry of the exception table names its handler by number */
	char obstacle[128]; /* why this kernel runs no copies; or empty */
};

/* With a @size, reads the function at @address. Otherwise finds that of @symbol, or 0. */
struct lt_control_inspect {
	__u64 address;
	__u64 code; /* where to */
	__u32 size;
	__u32 inside; /* see struct lt_plan_code */
	char object[LT_NAME_SIZE]; /* empty for any */
	char symbol[512];
};

struct lt_control_selftest {
	__u32 done;
	__u32 stops_at_return; /* no probe is accepted after the first return */
	__u32 traps_lose_calls; /* no kretprobe fires if a trap leads to it */
	char wrong_jumps[LT_MESSAGE_SIZE]; /* their names, for people */
};

struct lt_control_status {
	__u32 state; /* enum lt_state */
	__u16 busy; /* probes are going in or out */
	__u8 paused; /* it is running, but the guard has paused it */
	__u8 blind; /* the modules of all its targets have been unloaded */
	__u32 phase; /* enum lt_phase, while it is busy */
	__u32 armed; /* while registering: this many sites are done ... */
	__u32 sites; /* ... of these */
	__u32 progress; /* rises with each probe that it has dealt with */
	__s32 error; /* of the last arming, once it is no longer busy */
	__u32 blamed; /* 1 + the index of the function that caused it; or 0 */
	char message[LT_MESSAGE_SIZE]; /* with the error */
	struct lt_control_selftest selftest;
};

enum lt_phase {
	LT_PHASE_CHECKING,
	LT_PHASE_REGISTERING,
	LT_PHASE_ENABLING,
	LT_PHASE_CALIBRATING,
	LT_PHASE_REMOVING,
};

enum lt_state {
	LT_STATE_IDLE,
	LT_STATE_ARMING,
	LT_STATE_RUNNING,
	LT_STATE_STOPPED,
	LT_STATE_OVERLOADED,
};

/* A process that got no uprobes: it is traced, or else it also reads the file. */
struct lt_left_out {
	struct lt_task task;
	struct lt_task tracer; /* all zero if there is none */
};

/* A pause, in times since 1970. The last one that fits also stands for all after it. */
struct lt_gap {
	u64 start_ns;
	u64 end_ns;
	u64 paused_ns; /* less than the time between, if it stands for several */
};

/*
 * The results start with this, and the plan's text, padded to eight bytes. For each
 * function there follow an lt_function_results, an lt_site_results for each site, and
 * its lt_stats. With --stacks, an lt_stack_table follows. The names come last.
 *
 * The statistics hold no addresses: 0 stands for one that has no name. A
 * program's have become offsets in its file, and the kernel's are 1 + an offset in
 * the names, where there is a string like "ext4 ext4_sync_file+0x1c/0x3a0".
 */
struct lt_results {
	u32 version;
	u32 state; /* enum lt_state */
	u32 nr_functions;
	u32 text_bytes;
	u64 clock_mult;
	u64 started_ns; /* since 1970; clearing the results starts anew */
	s64 duration_ticks;
	u32 cpus;
	u32 maxactive;
	u32 cost_percent; /* of their calibrated cost that hits really had; or 0 */
	u32 overload_cpu, overload_percent, overload_limit;
	u32 nr_left_out; /* one too many if there were more */
	u8 clock_is_cycles;
	u8 clock_went_bad;
	u8 kprobes_off, ftrace_off; /* at some time */
	u16 stops_at_return;
	u16 gave_way; /* the copies were unhooked while a live patch loaded */
	u32 stacks;
	u32 first_sample,
		sample; /* --sample, and what the guard has made of it */
	u64 unmeasured; /* a bit for each measure that the engine cannot take */
	u64 nr_gaps; /* it may be more than there is room for */
	struct lt_gap gaps[LT_NR_GAPS];
	struct lt_left_out left_out[LT_MAX_LEFT_OUT];
	struct lt_control_filter filter;
};

struct lt_open_call {
	s64 age_ticks;
	s64 row_ticks; /* how long it has been in its row */
	u64 row; /* or LT_NONE */
	struct lt_task task;
};

struct lt_function_results {
	u64 unexplained_calls; /* at least so many ran without being seen to start */
	s64 noise_ticks; /* how far the correction of one hit may be out */
	s64 return_after_ticks;
	u32 in_flight;
	u32 gone; /* its module was unloaded */
	char patch[LT_NAME_SIZE]; /* the live patch that has replaced it */
	u32 node_parents[LT_NR_NODES];
	struct lt_open_call oldest[LT_NR_OLDEST]; /* the oldest first */
};

#define LT_NR_STACKS 8192
#define LT_NR_ADDRESSES 16384
#define LT_NAME_LOST 0xffffffff /* its module has gone, or there was no room */

/*
 * A stack below a line ends with the frame of its function, unless it is @cut.
 * For a call in a program, the frames are the kernel's.
 */
struct lt_stack {
	u16 frames[LT_MAX_FRAMES]; /* innermost first; indexes in the table's names */
	u64 program_offset; /* where in its file the program was; or 0 */
	char comm[LT_COMM_SIZE]; /* of a waker */
	u16 nr_frames;
	u16 cut;
	u32 is_waker;
};

struct lt_stack_table {
	struct lt_stack stacks[LT_NR_STACKS]; /* by their numbers, less 1 */
	u32 names[LT_NR_ADDRESSES];
};

/* A call of --follow. It takes as many bytes as the largest of the session. */
struct lt_followed_call {
	u32 ready;
	u32 function;
	u64 dropped; /* just before it, for want of room */
	struct lt_slow_call slow;
};

#define LT_BATCH_CALL_BYTES (512 << 10)
#define LT_BATCH_NAME_BYTES (512 << 10)

/*
 * The calls that have ended since the last batch, with addresses as in the results.
 * If there are none, only what comes before the names is written. With --stacks, an
 * lt_stack_table follows, which has only the stacks of these calls.
 */
struct lt_batch {
	u64 clock_mult;
	u64 dropped; /* after the last call */
	u32 nr_calls;
	u32 call_bytes;
	char names[LT_BATCH_NAME_BYTES];
	u8 calls[LT_BATCH_CALL_BYTES];
};

/* How a site is probed, or why it is not. */
enum lt_mechanism {
	LT_BY_TRAP,
	LT_BY_JUMP,
	LT_BY_FTRACE,
	LT_BY_UPROBE,
	LT_REFUSED, /* by the kernel, at every place */
	LT_DROPPED, /* because its inlined copy is incomplete */
	LT_BY_STAMP,
	LT_NR_MECHANISMS
};

struct lt_site_results {
	u16 mechanism;
	u16 changed; /* between jump and trap, since it was calibrated */
	u32 error; /* why it was refused */
};

#define LT_IOC_TYPE 0xb7

/* Returns LT_CONTROL_VERSION. This one never changes. */
#define LT_IOC_VERSION _IO(LT_IOC_TYPE, 0xc0)
/*
 * Starts to arm the lt_control_arm that its argument points to, in place of a stopped session if there is one that no
 * open file holds. The session belongs to this file and stops when it is closed.
 * Nothing is measured until LT_IOC_BEGIN. In between, the tool waits until the
 * module is no longer busy, and runs its calibration code, if any.
 */
#define LT_IOC_ARM _IO(LT_IOC_TYPE, 0xc1)
#define LT_IOC_BEGIN _IO(LT_IOC_TYPE, 0xc2)
/* Lets the session outlive this file. */
#define LT_IOC_DETACH _IO(LT_IOC_TYPE, 0xc3)
/*
 * These two act on any session, and give ESRCH if there is none. After
 * LT_IOC_STOP the results are final, while the probes may still be going out.
 */
#define LT_IOC_RESET _IO(LT_IOC_TYPE, 0xc4)
#define LT_IOC_STOP _IO(LT_IOC_TYPE, 0xc5)
#define LT_IOC_STATUS _IOR(LT_IOC_TYPE, 0xc6, struct lt_control_status)
/* The same, after waiting up to a tenth of a second while the module is busy. */
#define LT_IOC_WAIT _IOR(LT_IOC_TYPE, 0xc7, struct lt_control_status)
/* Starts the self-test, which otherwise runs before the first session. */
#define LT_IOC_SELFTEST _IO(LT_IOC_TYPE, 0xc8)
/* Fills the lt_batch that its argument points to. It never waits for a call. */
#define LT_IOC_FOLLOW _IO(LT_IOC_TYPE, 0xc9)
/* These two need the right to load any module. */
#define LT_IOC_COPYING _IOR(LT_IOC_TYPE, 0xca, struct lt_control_copying)
#define LT_IOC_INSPECT _IOWR(LT_IOC_TYPE, 0xcb, struct lt_control_inspect)

#endif
