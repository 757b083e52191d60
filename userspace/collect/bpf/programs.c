// SPDX-License-Identifier: GPL-2.0-only

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collect/bpf/programs.h"
#include "collect/bpf/tracefs.h"
#include "collect/module/policy.h"
#include "opcodes.h"

#define LEAST_RING_BYTES (256UL << 10)
#define MAX_RING_BYTES (2UL << 20)
#define ALL_RINGS_BYTES (64UL << 20)
#define SHARED_BYTES (8UL << 20)
#define MAX_TASKS 32768 /* that are off the CPU with a call open */
#define MAX_OWN_TASKS 32768

__asm__(".pushsection .rodata\n.balign 8\nprograms_start:\n"
	".incbin \"" BPF_OBJECT "\"\nprograms_end:\n.popsection");

/* For lt_read_code(). There is one session at a time. */
static const struct programs *loaded;

/* libbpf's warnings say no more than the errno, except to one who debugs the programs. */
static int print_log(enum libbpf_print_level level, const char *fmt,
		     va_list args)
{
	return getenv("LINETIMES_BPF_LOG") && level == LIBBPF_WARN ?
		       vfprintf(stderr, fmt, args) :
		       0;
}

static struct bpf_map *map_of(const struct programs *p, const char *name)
{
	return bpf_object__find_map_by_name(p->object, name);
}

int programs_fd(const struct programs *p, const char *name)
{
	return bpf_program__fd(
		bpf_object__find_program_by_name(p->object, name));
}

int programs_put(const struct programs *p, const char *map, const void *key,
		 const void *value)
{
	if (bpf_map_update_elem(bpf_map__fd(map_of(p, map)), key, value,
				BPF_ANY))
		return fail("cannot fill the BPF map %s: %m", map);
	return 0;
}

static void set_sizes(struct programs *p)
{
	struct settings *s = &p->settings;

	s->ring_bytes = MAX_RING_BYTES;
	while (s->ring_bytes > LEAST_RING_BYTES &&
	       s->ring_bytes * p->nr_cpus > ALL_RINGS_BYTES)
		s->ring_bytes /= 2;
	s->shared_bytes = SHARED_BYTES;
	p->ring_stride = sizeof(struct cpu_ring) + s->ring_bytes +
			 (MAX_EVENT_BYTES + 63) / 64 * 64;
	bpf_map__set_value_size(map_of(p, "rings"), p->ring_stride);
	bpf_map__set_max_entries(map_of(p, "rings"), p->nr_cpus);
	bpf_map__set_max_entries(map_of(p, "setups"), p->nr_setups);
	bpf_map__set_max_entries(map_of(p, "points"), p->nr_setups);
	bpf_map__set_max_entries(map_of(p, "parked"), MAX_TASKS);
	bpf_map__set_max_entries(map_of(p, "own"),
				 s->by_own ? MAX_OWN_TASKS : 1);
	bpf_map__set_max_entries(map_of(p, "events"), SHARED_BYTES);
	bpf_map__set_max_entries(map_of(p, "doorbell"), getpagesize());
	bpf_map__set_initial_value(map_of(p, ".rodata"), s, sizeof(*s));
}

static void *map_memory(int fd, size_t bytes, int protection, off_t offset)
{
	void *memory = mmap(NULL, bytes, protection, MAP_SHARED, fd, offset);

	if (memory == MAP_FAILED) {
		fail("cannot map the memory of a BPF map: %m");
		return NULL;
	}
	/* The command must not keep it. */
	madvise(memory, bytes, MADV_DONTFORK);
	return memory;
}

static size_t array_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_array(struct bpf_map *map)
{
	return map_memory(bpf_map__fd(map), array_bytes(map),
			  PROT_READ | PROT_WRITE, 0);
}

/* The kernel maps the data twice in a row, so that no record wraps. */
static bool map_buffer(struct ring_buffer_map *b, struct bpf_map *map)
{
	size_t page = getpagesize();

	b->fd = bpf_map__fd(map);
	b->bytes = bpf_map__max_entries(map);
	b->consumer = map_memory(b->fd, page, PROT_READ | PROT_WRITE, 0);
	b->producer = map_memory(b->fd, page + 2 * b->bytes, PROT_READ, page);
	b->data = (u8 *)b->producer + page;
	return b->consumer && b->producer;
}

static int explain_load(int error)
{
	if (file_has(LOCKDOWN_FILE, "[confidentiality]"))
		return fail(
			"the kernel's lockdown (confidentiality) forbids probes");
	if (error == EPERM)
		return fail(
			"the kernel refuses BPF programs: %s; they take root with CAP_SYS_ADMIN, outside any container",
			strerror(error));
	if (error == ENOMEM)
		return fail("out of memory for the BPF maps");
	return fail(
		"the kernel refuses the BPF programs: %s; they need Linux 5.10 or RHEL 8.10, with CONFIG_BPF_EVENTS. LINETIMES_BPF_LOG=1 shows the details",
		strerror(error));
}

/* The ring buffer is the newest thing that the programs need. */
int programs_check(void)
{
	int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, getpagesize(),
				NULL);

	if (fd < 0)
		return explain_load(errno);
	close(fd);
	return file_has(LOCKDOWN_FILE, "[confidentiality]") ?
		       explain_load(EPERM) :
		       0;
}

int programs_load(struct programs *p, u32 nr_points, int cgroup_fd)
{
	const u32 first = 0;
	struct rlimit files;

	/* Each uprobe takes descriptors for its program and for each process. */
	if (!getrlimit(RLIMIT_NOFILE, &files) &&
	    nr_points > files.rlim_cur / 4) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	libbpf_set_print(print_log);
	p->nr_cpus = max(libbpf_num_possible_cpus(), 1);
	p->nr_setups = nr_points;
	p->object =
		bpf_object__open_mem(programs_start,
				     programs_end - programs_start,
				     &(struct bpf_object_open_opts){
					     sizeof(struct bpf_object_open_opts),
					     .object_name = "linetimes" });
	if (!p->object)
		return fail("cannot open the BPF programs: %m");
	set_sizes(p);
	if (bpf_object__load(p->object))
		return explain_load(errno);
	p->shared = map_array(map_of(p, ".bss"));
	p->setups = map_array(map_of(p, "setups"));
	p->rings = map_array(map_of(p, "rings"));
	if (!p->shared || !p->setups || !p->rings ||
	    !map_buffer(&p->events, map_of(p, "events")) ||
	    !map_buffer(&p->doorbell, map_of(p, "doorbell")))
		return -1;
	loaded = p;
	return p->settings.by_cgroup ?
		       programs_put(p, "cgroup", &first, &cgroup_fd) :
		       0;
}

static void unmap(void *memory, size_t bytes)
{
	if (memory)
		munmap(memory, bytes);
}

static void unmap_buffer(struct ring_buffer_map *b)
{
	unmap(b->consumer, getpagesize());
	unmap(b->producer, getpagesize() + 2 * b->bytes);
}

void programs_close(struct programs *p)
{
	programs_detach_hooks(p);
	unmap(p->shared, sizeof(*p->shared));
	unmap(p->setups, p->nr_setups * sizeof(*p->setups));
	unmap(p->rings, p->nr_cpus * p->ring_stride);
	unmap_buffer(&p->events);
	unmap_buffer(&p->doorbell);
	while (p->nr_waiting)
		free(p->waiting[--p->nr_waiting]);
	free(p->waiting);
	bpf_object__close(p->object);
	*p = (struct programs){};
	loaded = NULL;
}

bool lt_read_code(void *to, unsigned long address, unsigned int size)
{
	u64 args[] = { address, size };
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = args,
					 .ctx_size_in = sizeof(args) };

	if (address < LT_FIRST_CODE_ADDRESS ||
	    address >= LT_FIRST_FIXMAP_ADDRESS ||
	    bpf_prog_test_run_opts(programs_fd(loaded, "peek"), &run) ||
	    !run.retval)
		return false;
	memcpy(to, loaded->shared->peeked, size);
	return true;
}

int programs_copy_for_user(const struct programs *p, u32 point)
{
	const struct bpf_program *program =
		bpf_object__find_program_by_name(p->object, "on_user");
	size_t nr = bpf_program__insn_cnt(program);
	__autofree struct bpf_insn *insns = xcalloc(nr, sizeof(*insns));
	int fd;

	memcpy(insns, bpf_program__insns(program), nr * sizeof(*insns));
	for (size_t i = 0; i < nr; i++)
		if (insns[i].imm == POINT_PLACEHOLDER)
			insns[i].imm = point;
	fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "on_user", "GPL", insns, nr,
			   NULL);
	return fd < 0 ? explain_load(errno) : fd;
}

static int attach_hook(struct programs *p, const char *tracepoint,
		       const char *program)
{
	int fd = bpf_raw_tracepoint_open(tracepoint, programs_fd(p, program));

	if (fd < 0)
		return fail("cannot attach to the tracepoint %s: %m",
			    tracepoint);
	*array_add(p->hook_fds, p->nr_hook_fds) = fd;
	return 0;
}

/* The end comes first, so that no interrupt seems to go on for ever. */
static int attach_interrupt(struct programs *p, const char *name, bool hard)
{
	__autofree char *entry = xasprintf("%s_entry", name);
	__autofree char *exit = xasprintf("%s_exit", name);

	return attach_hook(p, exit, hard ? "on_irq_exit" : "on_soft_exit") ?:
		       attach_hook(p, entry,
				   hard ? "on_irq_entry" : "on_soft_entry");
}

static int attach_timers(struct programs *p)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = SAMPLE_NS };

	for (u32 cpu = 0; cpu < p->nr_cpus; cpu++) {
		int fd = perf_open(attr, -1, cpu);

		if (fd < 0 && errno == ENODEV) /* it is offline */
			continue;
		if (fd >= 0)
			*array_add(p->hook_fds, p->nr_hook_fds) = fd;
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF,
				    programs_fd(p, "on_sample")))
			return fail("cannot sample CPU %u: %m", cpu);
	}
	return 0;
}

/* Without the hooks, what is known of tasks goes stale. */
static void forget_tasks(const struct programs *p, const char *map)
{
	int fd = bpf_map__fd(map_of(p, map));
	u64 task;

	while (!bpf_map_get_next_key(fd, NULL, &task))
		bpf_map_delete_elem(fd, &task);
}

int programs_attach_hooks(struct programs *p)
{
	static const char *const hooks[][2] = {
		{ "sched_switch", "on_switch" },
		{ "sched_wakeup", "on_wakeup" },
		{ "sched_process_fork", "on_fork" },
		{ "sched_process_exec", "on_exec" },
		{ "sched_process_exit", "on_exit" },
	};
	static const char *const vectors[] = { VECTOR_TRACEPOINTS };

	for (u32 cpu = 0; cpu < p->nr_cpus; cpu++) {
		programs_ring(p, cpu)->state = (struct task_state){};
		programs_ring(p, cpu)->in_hard_irq = 0;
		programs_ring(p, cpu)->last_what = 0;
	}
	forget_tasks(p, "parked");
	forget_tasks(p, "own");
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		if (attach_hook(p, hooks[i][0], hooks[i][1]))
			return -1;
	if (attach_interrupt(p, "irq_handler", true) ||
	    attach_interrupt(p, "softirq", false))
		return -1;
	/* A kernel has only those that its configuration needs. */
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
		attach_interrupt(p, vectors[i], true);
	if (!p->settings.stacks)
		return 0;
	return attach_hook(p, "sched_waking", "on_waking") ?: attach_timers(p);
}

void programs_detach_hooks(struct programs *p)
{
	while (p->nr_hook_fds)
		close(p->hook_fds[--p->nr_hook_fds]);
	free(p->hook_fds);
	p->hook_fds = NULL;
}
