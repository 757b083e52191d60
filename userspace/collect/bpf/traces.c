// SPDX-License-Identifier: GPL-2.0-only
/*
 * The names of kernel addresses, and the stacks of --stacks, in the forms of
 * kmod/control.h. BPF gives no frame addresses, so a stack ends where its call's code is.
 */

#include "arch.h"
#include "collect/bpf/session.h"

#define MAX_NAME_BYTES (8 << 20)
#define MAX_CALLS 16 /* of a chain, from the newest */
/* The frames of our program and of its tracepoint are among the first of these. */
#define MAX_OWN_FRAMES 6
/* There are far more kinds of samples than of waits, which must not be crowded out. */
#define MAX_SAMPLED_STACKS (LT_NR_STACKS * 5 / 8)
#define MAX_SAMPLED_ADDRESSES (LT_NR_ADDRESSES * 5 / 8)
#define SLOT_BITS 17
#define MAX_KEYS (BIT(SLOT_BITS) / 2)

/* From keys that are never 0 to numbers. It takes no more once it is half full. */
struct numbers {
	struct {
		u64 key;
		u32 number;
	} slots[BIT(SLOT_BITS)];
	u32 nr;
};

static struct traces {
	const struct ksyms *ksyms;
	struct numbers names, addresses, stacks;
	struct lt_stack_table table;
	size_t name_bytes;
	char text[MAX_NAME_BYTES];
} * traces;

/* Its pages take memory only once they are used. */
void traces_init(const struct session *s)
{
	traces = xcalloc(1, sizeof(*traces));
	traces->ksyms = s->ksyms;
}

void traces_uninit(void)
{
	free(traces);
	traces = NULL;
}

const char *traces_names(size_t *bytes)
{
	*bytes = traces->name_bytes;
	return traces->text;
}

const struct lt_stack_table *traces_table(void)
{
	return &traces->table;
}

/* The number of @key, which is 0 if it is new; or NULL if there are @most already. */
static u32 *number_of(struct numbers *numbers, u64 key, u32 most)
{
	u32 i = hash_long(key, SLOT_BITS);

	while (numbers->slots[i].key && numbers->slots[i].key != key)
		i = (i + 1) % BIT(SLOT_BITS);
	if (!numbers->slots[i].key && numbers->nr >= most)
		return NULL;
	numbers->nr += !numbers->slots[i].key;
	numbers->slots[i].key = key;
	return &numbers->slots[i].number;
}

u32 traces_name(u64 address)
{
	const struct ksym *symbol = ksyms_at(traces->ksyms, address);
	u32 *number = symbol ? number_of(&traces->names, address, MAX_KEYS) :
			       NULL;
	size_t room = MAX_NAME_BYTES - traces->name_bytes, len;

	if (!number || *number)
		return number ? *number : 0;
	len = snprintf(traces->text + traces->name_bytes, room,
		       "%s %s+0x%llx/0x%llx", symbol->object, symbol->name,
		       address - symbol->address, symbol->size);
	if (len >= room)
		return 0;
	*number = traces->name_bytes + 1;
	traces->name_bytes += len + 1;
	return *number;
}

static const char *symbol_at(u64 address)
{
	const struct ksym *symbol = ksyms_at(traces->ksyms, address);

	return symbol ? symbol->name : "(unknown)";
}

bool traces_is_trampoline(u64 address)
{
	return ends_with(symbol_at(address), "_trampoline");
}

/* Innermost first. Each address lies inside its instruction, also a call. */
struct trace {
	u64 ips[MAX_TRACE];
	u32 nr;
};

static struct trace trace_of(const struct trace_event *event)
{
	bool sampled = EVENT_KIND(&event->event) == EVENT_SAMPLE;
	u32 nr = min_t(u64, event->nr, MAX_TRACE), first = 0;
	struct trace trace = {};

	for (u32 i = 0; !sampled && i < nr && i < MAX_OWN_FRAMES; i++)
		if (strstr(symbol_at(event->ips[i]), "bpf_trace_"))
			first = i + 1;
	for (u32 i = first; i < nr && trace.nr < LT_MAX_FRAMES; i++)
		trace.ips[trace.nr++] = event->ips[i] - (i || !sampled);
	return trace;
}

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash >> 29 | hash << 35;
}

/* The number of @stack, whose frames are at @ips; or 0. */
static u16 add_stack(struct lt_stack *stack, const u64 *ips, bool sampled)
{
	u64 hash = mix(mix(stack->cut, stack->program_offset), stack->is_waker);
	u32 *number;

	for (u32 i = 0; i < LT_COMM_SIZE && stack->comm[i]; i++)
		hash = mix(hash, stack->comm[i]);
	for (u32 i = 0; i < stack->nr_frames; i++) {
		number = number_of(&traces->addresses, ips[i] ?: 1,
				   sampled ? MAX_SAMPLED_ADDRESSES :
					     LT_NR_ADDRESSES);
		if (!number)
			return 0;
		if (!*number) {
			*number = traces->addresses.nr;
			traces->table.names[*number - 1] = traces_name(ips[i]);
		}
		stack->frames[i] = *number - 1;
		hash = mix(hash, ips[i]);
	}
	number = number_of(&traces->stacks, hash | 1,
			   sampled ? MAX_SAMPLED_STACKS : LT_NR_STACKS);
	if (number && !*number) {
		*number = traces->stacks.nr;
		traces->table.stacks[*number - 1] = *stack;
	}
	return number ? *number : 0;
}

static bool is_in_code(const struct target *t, u64 ip)
{
	for (u32 i = 0; i < t->plan->nr_codes; i++)
		if (ip - t->bases[i] < t->plan->codes[i].size)
			return true;
	return false;
}

/*
 * The index of the frame of @call, from @from on. After a tail call the function has
 * none, and its callee has the one before the return address.
 */
static u32 frame_of(const struct lt_call *call, const struct trace *trace,
		    u32 from)
{
	const struct target *t = target_of(call->fn);

	for (u32 i = from; i < trace->nr; i++) {
		u64 next = i + 1 < trace->nr ? trace->ips[i + 1] + 1 : 0;

		if (is_in_code(t, trace->ips[i]) ||
		    (next && call->host.return_address &&
		     (next == call->host.return_address ||
		      traces_is_trampoline(next))))
			return i;
	}
	return trace->nr;
}

/* Sets waiting_in of each call that gets stacks, and 0 in the others. */
static void find_keys(struct lt_call *top, const struct trace_event *event,
		      enum lt_stack_state state)
{
	struct trace trace = trace_of(event);
	struct lt_entry log[LT_LOG_SIZE];
	u32 from = 0, nr = 0;
	u64 since;

	for (struct lt_call *call = top; call && nr++ < MAX_CALLS;
	     call = call->parent) {
		u32 end = call->fn->in_program ? trace.nr :
						 frame_of(call, &trace, from);
		struct lt_stack stack = { .nr_frames = min(end + 1, trace.nr),
					  .cut = end == trace.nr };

		call->host.waiting_in.all = 0;
		if (call->host.context & IN_HARD_IRQ)
			continue;
		if (call->fn->in_program) {
			stack.cut = trace.nr == LT_MAX_FRAMES;
			/* An address in another file must not be given away. */
			if (event->user_ip - call->host.bias <
			    target_of(call->fn)->file_bytes)
				stack.program_offset = event->user_ip -
						       call->host.bias;
		} else if (!stack.cut) {
			from = end + (call->parent &&
				      call->parent->frame != call->frame);
		}
		call->host.waiting_in = (union lt_stack_key){
			.state = state,
			.row = lt_call_peek(call, call->fn, UINT64_MAX, log,
					    &since),
			.stack = add_stack(&stack, trace.ips,
					   state == LT_STACK_WORK),
		};
	}
}

static void add_sums(struct lt_call *top, struct lt_stack_sum sum)
{
	u32 nr = 0;

	for (struct lt_call *call = top; call && nr++ < MAX_CALLS;
	     call = call->parent) {
		if (!call->host.waiting_in.all || sum.ticks <= 0)
			continue;
		sum.key.row = call->host.waiting_in.row;
		sum.key.stack = call->host.waiting_in.stack;
		lt_stack_sums_add(call->stacks, &sum);
		/* The usual way to end a call would not look at its stacks. */
		call->has_extra = true;
	}
}

void traces_wait_begins(struct lt_call *top, const struct trace_event *event)
{
	find_keys(top, event, LT_STACK_SLEEP);
}

/* The stack of an interrupt ends where that began. */
u16 traces_waker(const struct trace_event *event)
{
	struct lt_stack stack = { .is_waker = true };
	struct trace trace = trace_of(event);
	u8 context = event->event.context;

	while (stack.nr_frames < trace.nr)
		if (starts_with(symbol_at(trace.ips[stack.nr_frames++]),
				ENTRY_PREFIX) &&
		    context)
			break;
	if (context)
		strcpy(stack.comm,
		       context & IN_HARD_IRQ ? "interrupt" : "softirq");
	else
		memcpy(stack.comm, event->task.comm, LT_COMM_SIZE);
	return add_stack(&stack, trace.ips, false);
}

void traces_wait_ends(const struct traced_task *task, u64 now)
{
	add_sums(task->top,
		 (struct lt_stack_sum){
			 { .state = LT_STACK_SLEEP, .waker = task->waker },
			 task->woken_ns - task->off_ns,
			 1,
			 task->waker_pid });
	add_sums(task->top, (struct lt_stack_sum){ { .state = LT_STACK_RUNQ },
						   now - task->woken_ns,
						   1,
						   0 });
}

void traces_sample(struct lt_call *top, const struct trace_event *event)
{
	find_keys(top, event, LT_STACK_WORK);
	add_sums(top, (struct lt_stack_sum){
			      { .state = LT_STACK_WORK }, SAMPLE_NS, 1, 0 });
}
