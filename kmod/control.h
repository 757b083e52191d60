/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What passes between the tool and the module. This is private to one release:
 * change LT_CONTROL_VERSION with any of it.
 *
 * The tool controls the module by ioctl on /dev/linetimes and reads the results
 * from linetimes/snapshot in debugfs, in the syntax of fields.h:
 *
 *   linetimes-snapshot version=
 *   session state=arming|running|stopped|overloaded owner= clock=tsc|monotonic
 *	started_ns= duration_ns= cpus= maxactive= memory_bytes= clock_bad=
 *	kprobes_off= ftrace_off= stops_at_return= cost_percent= left_out=
 *   left-out pid= comm= [tracer_pid= tracer_comm=]
 *   overload cpu= percent= limit= after_ns=
 *   filter [pids=] [comms=] [cpus=] [cgroup=] [own=1] [slower_than_ns=]
 *   function id= calls= in_flight= missed= filtered= unwound= cut_short=
 *	self_ns= overhead_ns= noise_ns= lost_hits= lost_steps= gone= withheld=
 *	unfinished= wrapped= unmatched_hits= unexplained= [patch=]
 *	calibrated_ns= TIMES
 *   site id= kind=jump|trap|ftrace|uprobe|refused|dropped [place=] [errno=]
 *	[cost_ns=] [changed=1] [other_targets=]
 *   row id= hits= TIMES
 *   step from=SITE to=SITE|return count=
 *   node id= [parent=] calls= total_ns= self_ns=
 *   target site= count= symbol= object= | file_offset=
 *   slow start_ns= total_ns= sleep_ns= runq_ns= TASK cpu= rows=ROW:NS,...
 *	[stack=SYMBOL+OFFSET[@MODULE],...] [caller=FILE_OFFSET]
 *   flight age_ns= TASK [row= row_ns=]
 *   plan
 *
 * and then the plan's text. TIMES is total_ns= raw_ns= min_ns= max_ns=
 * sleep_ns= runq_ns= recursive_ns= histogram=BUCKET:COUNT,... and TASK is pid=
 * tid= comm=. Lines after a function belong to it, and ids are the plan's.
 * Rulers, rows without hits and steps never taken are left out.
 *
 * - started_ns and start_ns count from 1970; a reset starts the session anew.
 * - A row's hits are those that the clock saw. The true hits and edges follow
 *   from the steps and the plan's paths.
 * - A row's recursive_ns was spent in nested calls of the same function.
 * - noise_ns is how far the correction of one hit may be out.
 * - overhead_ns is what the function's own probes added to all counted calls.
 *   Its part calibrated_ns really cost cost_percent of that; 0 is unknown.
 * - kprobes_off and ftrace_off say that the switch was off at some time.
 * - left_out counts the processes that got no probes, of which some are listed.
 * - withheld is the part of missed that is due to a live patch or a debugger.
 * - unfinished calls are in the rows in part, but not in calls.
 * - wrapped calls ran in the frame of another tracer's trampoline.
 * - unexplained is the least number of calls that ran without being seen to
 *   start, and patch the live patch that has replaced the function.
 * - cut_short counts calls in a program that ended at a tail jump.
 * - lost_hits are line probes that fired inside another probe's handler.
 * - Nodes make up the call tree; their ids are unique in the session. Calls
 *   beyond the tree's size are in no node.
 * - A target is where the indirect call at a watched site went.
 * - Slow calls come slowest first, calls in flight oldest first; ten of each.
 */
#ifndef _LT_CONTROL_H
#define _LT_CONTROL_H

#include <linux/ioctl.h>

#include "plan.h"

#define LT_CONTROL_VERSION 3

#define LT_MAX_PIDS 64
#define LT_MAX_COMMS 16
#define LT_COMM_SIZE 16
#define LT_CPUS_SIZE 256
#define LT_CGROUP_SIZE 256
#define LT_MESSAGE_SIZE 512
#define LT_MAX_ACTIVE (1 << 20)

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
	__u64 plan; /* the address of its text */
	__u32 plan_bytes;
	/* For these two, 0 leaves it to the module's parameter. */
	__u32 maxactive;
	__u32 max_overhead; /* percent, 1 to 100 */
	__u32 padding;
	/* For each function in a program: that file, open for reading. */
	__s32 fds[LT_MAX_FUNCTIONS + LT_MAX_RULERS];
	struct lt_control_filter filter;
	char message[LT_MESSAGE_SIZE]; /* out: why it failed */
};

struct lt_control_selftest {
	__u32 done;
	__u32 stops_at_return; /* no probe is accepted after the first return */
	__u32 traps_lose_calls; /* no kretprobe fires if a trap leads to it */
	char wrong_jumps[LT_MESSAGE_SIZE]; /* their names, for people */
};

struct lt_control_status {
	__u32 state; /* enum lt_state */
	__u32 busy; /* probes are going in or out */
	__u32 phase; /* enum lt_phase, while it is busy */
	__u32 armed; /* while registering: this many sites are done ... */
	__u32 sites; /* ... of these */
	__u32 steps; /* rises with each probe that it has dealt with */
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

#define LT_IOC_TYPE 0xb7

/* Returns LT_CONTROL_VERSION. This one never changes. */
#define LT_IOC_VERSION _IO(LT_IOC_TYPE, 0xc0)
/*
 * Starts to arm a plan, in place of a stopped session if there is one that no
 * open file holds. The session belongs to this file and stops when it is closed.
 * Nothing is measured until LT_IOC_BEGIN. In between, the tool waits until the
 * module is no longer busy, and runs its ruler if the plan has one.
 */
#define LT_IOC_ARM _IOWR(LT_IOC_TYPE, 0xc1, struct lt_control_arm)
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

#endif
