// SPDX-License-Identifier: GPL-2.0-only

#include "cli/measuring.h"
#include "collect/module/device.h"
#include "kmod/core/guard.h"
#include "util/progress.h"

/* The module if it is loaded or can be, and otherwise BPF. */
static struct collector *start_any(const struct plan *plan,
				   const struct collect_settings *settings,
				   u32 *blamed)
{
	static const struct collector_ops *chosen;
	__autofree char *refusal = NULL;

	if (!chosen && device_check_root()) {
		*blamed = PROFILE_NONE;
		return NULL;
	}
	if (!chosen && !device_load())
		chosen = &module_collector;
	if (chosen)
		return chosen->start(plan, settings, blamed);
	refusal = xstrdup(error_message());
	if (bpf_engine_check()) {
		*blamed = PROFILE_NONE;
		fail("%s. Nor can BPF be used: %s", refusal, error_message());
		return NULL;
	}
	progress_say("using BPF, because %.*s", (int)strcspn(refusal, ";"),
		     refusal);
	chosen = &bpf_collector;
	return chosen->start(plan, settings, blamed);
}

static const struct collector_ops any_engine = { .start = start_any };

struct measuring measuring = { .engine = &any_engine };

int measuring_parse_engine(const char *text, void *to)
{
	__autofree char *name = trimmed(text);

	if (!strcasecmp(name, "module"))
		measuring.engine = &module_collector;
	else if (!strcasecmp(name, "bpf"))
		measuring.engine = &bpf_collector;
	else if (!strcasecmp(name, "copy"))
		measuring.engine = &program_copy_collector;
	else
		return fail("'%s' is not module, bpf or copy", text);
	return 0;
}

static int parse_sample(const char *text, void *to)
{
	return parse_number(text, 1, LT_MAX_SAMPLE, to);
}

static int parse_overhead(const char *text, void *to)
{
	double percent;

	if (parse_percent(text, &percent))
		return -1;
	if (percent < 1 || percent > 100 || percent != (unsigned int)percent)
		return fail("'%s' is not a whole percentage from 1 to 100",
			    text);
	*(unsigned int *)to = percent;
	return 0;
}

static int parse_maxactive(const char *text, void *to)
{
	return parse_number(text, 1, LT_MAX_ACTIVE, to);
}

static int parse_overload(const char *text, void *to)
{
	__autofree char *word = trimmed(text);

	*(bool *)to = !strcasecmp(word, "pause");
	if (*(bool *)to || !strcasecmp(word, "stop"))
		return 0;
	return fail("'%s' is neither stop nor pause", text);
}

const struct cli_option measuring_options[] = {
	{ "engine", 0, "ENGINE",
	  "module, bpf or copy (default: the first that runs)",
	  measuring_parse_engine, NULL },
	{ "sample", 0, "N", "time one call in N; needs the copy engine",
	  parse_sample, &measuring.settings.sample },
	{ "plan", 0, "FILE", "arm a saved plan in place of targets", parse_text,
	  &measuring.plan_path },
	{ "stacks", 0, NULL,
	  "show where below each line the time goes, and\n"
	  "who ends each sleep",
	  parse_flag, &measuring.settings.stacks },
	{ "max-overhead", 0, "PCT",
	  "disarm when probes take this much of a CPU for\n"
	  "five seconds (default 25; 100 means never)",
	  parse_overhead, &measuring.settings.max_overhead },
	{ "on-overload", 0, "WHAT",
	  "then stop (the default), or pause and try again", parse_overload,
	  &measuring.settings.pauses },
	{ "maxactive", 0, "N",
	  "calls that may be in flight at once (default 4096)", parse_maxactive,
	  &measuring.settings.maxactive },
	{}
};

/* The first option given that a saved plan has already decided, or NULL. */
static const char *planning_option_given(void)
{
	const struct plan_options *options = &planning.options;

	if (options->sparse)
		return "--sparse";
	if (options->no_slide)
		return "--no-slide";
	if (options->no_lines || options->first_line)
		return "--lines";
	if (planning.debug_files.nr && !measuring.settings.stacks)
		return "-k";
	if (planning.request.nr_conditions)
		return "--if";
	if (planning.request.nr_expressions)
		return planning.request.expressions[0].by ? "--by" : "--show";
	return planning.within ? "--within" : NULL;
}

int measuring_targets(struct targets *targets, const struct cli_args *args)
{
	measuring.settings.debug_files =
		(struct debug_files){ planning.debug_files.items,
				      planning.debug_files.nr };
	if (!measuring.plan_path)
		return targets_parse(targets, args->operands, args->nr_operands,
				     &planning);
	targets->nr = 0;
	if (args->nr_operands)
		return misuse(
			"--plan takes the place of targets, but '%s' is given too",
			args->operands[0]);
	if (planning_option_given())
		return misuse(
			"%s cannot change a saved plan; give it to 'linetimes plan'",
			planning_option_given());
	return 0;
}

/* Why neither kind of probe can be used; or NULL. */
static const char *without_probes(void)
{
	if (device_check_root())
		return "only root can use probes";
	if (device_load() && bpf_engine_check())
		return "neither the module nor BPF can be used here";
	return NULL;
}

/* The copy engine is the last choice, and only for the programs of a command. */
static int settle_engine(bool only_programs)
{
	const struct collect_settings *settings = &measuring.settings;
	const char *reason = NULL;

	if (measuring.engine == &any_engine && only_programs &&
	    settings->has_command && !settings->filter.nr_pids)
		reason = settings->sample ? "--sample needs it" :
					    without_probes();
	if (reason) {
		progress_say("using the copy engine, because %s", reason);
		measuring.engine = &program_copy_collector;
	}
	if (measuring.engine == &program_copy_collector && only_programs)
		return 0;
	/* In the kernel, the module runs the copies. Programs beside them get uprobes. */
	if (measuring.engine == &program_copy_collector) {
		measuring.engine = &module_collector;
		measuring.settings.copies = true;
	}
	if (settings->sample && !settings->copies)
		return fail(
			"--sample needs --engine=copy, since a probe costs as much whether its call is timed or not");
	if (!device_check_root())
		return 0;
	return only_programs ?
		       fail("%s. Without root, 'linetimes record TARGET -- COMMAND' measures a program that it starts",
			    error_message()) :
		       -1;
}

static bool names_only_programs(const struct targets *targets)
{
	for (size_t i = 0; i < targets->nr; i++)
		if (!planner_names_program(targets->items[i].name))
			return false;
	return true;
}

enum plan_copying measuring_copying(const struct targets *targets)
{
	if (measuring.settings.copies)
		return COPY_KERNEL;
	if (measuring.engine != &program_copy_collector)
		return COPY_NOTHING;
	return names_only_programs(targets) ? COPY_PROGRAMS : COPY_KERNEL;
}

/* Planning can take a while: do not spend that on a refusal. */
struct planner *measuring_planner(const struct targets *targets)
{
	struct planner *planner;

	if (settle_engine(names_only_programs(targets)))
		return NULL;
	planner = planner_create(planning.debug_files.items,
				 planning.debug_files.nr,
				 measuring.settings.filter.pids[0], true);
	planner_set_copying(planner, measuring_copying(targets));
	return planner;
}

/* A program is planned either for uprobes or for copies. */
static int read_plan(struct plan *plan)
{
	bool has_bodies = false;
	u32 nr_copied = 0;

	if (plan_read(plan, measuring.plan_path))
		return -1;
	plan_for_each(fn, plan) {
		nr_copied += fn->in_program && fn->nr_bodies;
		has_bodies |= fn->nr_bodies;
	}
	if (nr_copied && measuring.engine == &any_engine)
		measuring.engine = &program_copy_collector;
	if (nr_copied && (nr_copied < plan->nr_functions ||
			  measuring.engine != &program_copy_collector))
		return fail(
			"%s has programs that were planned for the copy engine, and serves no other; plan them again without --engine",
			measuring.plan_path);
	if (!has_bodies && measuring.engine == &program_copy_collector)
		return fail(
			"%s was not planned for the copy engine; make it with 'linetimes plan --engine=copy'",
			measuring.plan_path);
	return has_bodies || measuring.settings.sample ?
		       settle_engine(nr_copied) :
		       0;
}

int measuring_plan(struct plan *plan, const struct targets *targets)
{
	struct planner *planner;
	int ret;

	if (measuring.plan_path)
		return read_plan(plan);
	planner = measuring_planner(targets);
	if (!planner)
		return -1;
	ret = targets_plan(targets, planner, plan);
	planner_destroy(planner);
	return ret;
}

struct collector *measuring_begin(const struct targets *targets)
{
	struct collector *collector = NULL;
	struct plan plan = {};
	u32 blamed;

	if (!measuring_plan(&plan, targets))
		collector = measuring.engine->start(&plan, &measuring.settings,
						    &blamed);
	plan_release(&plan);
	return collector;
}
