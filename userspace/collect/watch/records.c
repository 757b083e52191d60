// SPDX-License-Identifier: GPL-2.0-only
/* From the kernel's records, as perf_event_open(2) lays them out, to events. */

#include "collect/watch/events.h"

/* In common_flags, which follows the type in the data of every tracepoint. */
#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10

/* In prev_state. A task that is preempted has only a higher bit. */
#define STATE_ANY_SLEEP 0xff
#define STATE_UNINTERRUPTIBLE 0x02

struct sample_record {
	u64 ip;
	struct record_id id;
	u64 period;
	u64 depth;
	u64 chain[]; /* a struct raw_data follows */
};

struct raw_data {
	u32 size;
	u16 type; /* 0 if it is no tracepoint's */
	u8 flags;
};

struct task_record {
	u32 pid, parent_pid, tid, parent_tid;
};

struct comm_record {
	u32 pid, tid;
	char comm[];
};

struct mmap2_record {
	u32 pid, tid;
	u64 start, size, offset, device, inode, generation;
	u32 protection, flags;
	char path[];
};

struct lost_record {
	u64 id, count;
};

struct reader {
	struct events *events;
	void (*take)(const struct event *event, void *context);
	void *context;
};

static u32 field_of(const struct raw_data *raw, const struct tracepoint *point)
{
	return *(const u32 *)((const void *)&raw->type + point->offset);
}

static char state_letter(u32 state)
{
	if (state & STATE_UNINTERRUPTIBLE)
		return 'D';
	return state & STATE_ANY_SLEEP ? 'S' : 'R';
}

static void decode_waking(const struct events *events,
			  const struct raw_data *raw, struct event *event)
{
	event->kind = EVENT_WAKING;
	if (raw->flags & (FLAG_HARDIRQ | FLAG_SOFTIRQ)) {
		event->name = raw->flags & FLAG_HARDIRQ ? "interrupt" :
							  "softirq";
	} else {
		event->by_pid = event->pid;
		event->by_tid = event->tid;
	}
	event->pid = 0;
	event->tid = field_of(raw, &events->waking);
}

static void decode_sample(const struct events *events,
			  const struct perf_event_header *header,
			  struct event *event)
{
	const struct sample_record *sample = (const void *)(header + 1);
	const struct raw_data *raw =
		(const void *)&sample->chain[sample->depth];

	/* The first entry only says that the kernel's addresses follow. */
	if (sample->depth) {
		event->chain = sample->chain + 1;
		event->depth = sample->depth - 1;
	}
	if (sample->period > 1) {
		event->kind = EVENT_SAMPLE;
		if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
		    PERF_RECORD_MISC_USER)
			event->user_address = sample->ip;
	} else if (!events->leaving.id) {
		event->kind = EVENT_LEAVING;
	} else if (raw->type == events->leaving.id) {
		event->kind = EVENT_LEAVING;
		event->state = state_letter(field_of(raw, &events->leaving));
	} else {
		decode_waking(events, raw, event);
	}
}

static void decode(const struct perf_event_header *header, void *context)
{
	const struct record_id *id = record_id(header);
	struct event event = { .ns = id->ns, .pid = id->pid, .tid = id->tid };
	const struct reader *reader = context;
	const void *body = header + 1;
	const struct mmap2_record *map = body;
	const struct task_record *task = body;
	const struct comm_record *comm = body;
	const struct lost_record *lost = body;

	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		decode_sample(reader->events, header, &event);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		event.kind = header->misc & PERF_RECORD_MISC_SWITCH_OUT ?
				     EVENT_SWITCH_OUT :
				     EVENT_SWITCH_IN;
		if (header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
			event.state = 'R';
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event.kind = header->type == PERF_RECORD_FORK ? EVENT_FORK :
								EVENT_EXIT;
		event.pid = task->pid;
		event.tid = task->tid;
		event.by_pid = task->parent_pid;
		event.by_tid = task->parent_tid;
		break;
	case PERF_RECORD_COMM:
		event.kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ?
				     EVENT_EXEC :
				     EVENT_NAME;
		event.pid = comm->pid;
		event.tid = comm->tid;
		event.name = comm->comm;
		break;
	case PERF_RECORD_MMAP2:
		event.kind = EVENT_MAP;
		event.mapping = (struct mapping){ map->start, map->size,
						  map->offset, map->inode,
						  map->path };
		break;
	case PERF_RECORD_LOST:
		reader->events->lost += lost->count;
		return;
	default:
		return;
	}
	reader->take(&event, reader->context);
}

void events_read(struct events *events, u64 until_ns,
		 void (*take)(const struct event *, void *), void *context)
{
	struct reader reader = { events, take, context };

	rings_read(&events->rings, until_ns, decode, &reader);
}
