// SPDX-License-Identifier: GPL-2.0-only

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "profile/merge.h"

static char *take(char **text)
{
	char *taken = *text;

	*text = NULL;
	return taken;
}

static int check_build(struct merge *merge, const struct profile_function *fn,
		       const char *path)
{
	u32 number = intern(&merge->objects, "%s", fn->object ?: fn->name);
	struct merge_build *build;

	if (number == merge->nr_builds)
		*array_add(merge->builds, merge->nr_builds) =
			(struct merge_build){ xstrdup(fn->build_id ?: "none"),
					      xstrdup(path) };
	build = &merge->builds[number];
	if (same_text(build->build_id, fn->build_id ?: "none"))
		return 0;
	return fail(
		"%s is from another build (ID %s) than in %s (ID %s); keep each build's profiles apart, and compare them with 'linetimes diff'",
		fn->name, fn->build_id ?: "none", build->path, build->build_id);
}

static void name_host(struct profile_task *task, const char *host)
{
	if (host && !task->host)
		task->host = xstrdup(host);
}

static int add_function(struct merge *merge, struct profile_function *fn,
			struct intern *seen)
{
	struct profile *sum = merge->sum;
	__autofree char *key = xasprintf("%s\n%s\n%s\n%u", fn->name,
					 fn->object ?: "", fn->file ?: "",
					 fn->line);
	u32 twin = 0, known = seen->nr, index;

	/* Functions that only their code tells apart pair up in order. */
	while (intern(seen, "%u %s", twin, key) != known)
		twin++;
	index = intern(&merge->functions, "%u %s", twin, key);
	if (merge->observe)
		merge->observe(merge, index, fn);
	if (index < sum->nr_functions)
		return merge_function(&sum->functions[index], fn,
				      sum->redacted);
	*array_add(sum->functions, sum->nr_functions) = *fn;
	*fn = (struct profile_function){};
	return 0;
}

static int add_functions(struct merge *merge, struct profile *run,
			 const char *path)
{
	struct intern seen = {};
	int err = 0;

	for (u32 i = 0; !err && i < run->nr_functions; i++) {
		struct profile_function *fn = &run->functions[i];

		for (u32 j = 0; j < fn->nr_slowest; j++)
			name_host(&fn->slowest[j].task, run->host);
		for (u32 j = 0; j < fn->nr_oldest; j++)
			name_host(&fn->oldest[j].task, run->host);
		err = check_build(merge, fn, path) ?:
			      add_function(merge, fn, &seen);
	}
	intern_release(&seen);
	return err;
}

/* Processes are summed, since their numbers mean nothing across runs. */
static void add_tree(struct merge *merge, struct profile *run)
{
	__autofree u32 *places = xcalloc(run->nr_tree, sizeof(*places));
	struct profile *sum = merge->sum;

	for (u32 i = 0; i < run->nr_tree; i++) {
		struct profile_node *from = &run->tree[i], *to;
		u32 parent = from->depth > 1 ? places[from->parent] :
					       PROFILE_NONE;

		places[i] = intern(&merge->nodes, "%u\n%s\n%s\n%s", parent,
				   from->name, from->object ?: "",
				   from->file ?: "");
		if (places[i] == sum->nr_tree)
			*array_add(sum->tree, sum->nr_tree) =
				(struct profile_node){
					.name = take(&from->name),
					.object = take(&from->object),
					.file = take(&from->file),
					.parent = parent,
				};
		to = &sum->tree[places[i]];
		to->calls = profile_sum(to->calls, from->calls);
		to->total_ns = profile_sum(to->total_ns, from->total_ns);
		to->self_ns = profile_sum(to->self_ns, from->self_ns);
	}
}

/* Keeps a description only while all runs agree on it. */
static void agree(char **sum, char **run, bool first, const char *otherwise)
{
	if (first) {
		*sum = take(run);
	} else if (!same_text(*sum, *run)) {
		free(*sum);
		*sum = xstrdup(otherwise);
	}
}

const char *merge_conflict(const struct profile_filters *a,
			   const struct profile_filters *b)
{
	if (a->slower_than_ns != b->slower_than_ns)
		return "--slower-than";
	return same_text(a->within, b->within) ? NULL : "--within";
}

static int add_filters(struct profile_filters *sum, struct profile_filters *run,
		       bool first)
{
	static const char various[] = "(various)";
	const char *option = first ? NULL : merge_conflict(sum, run);

	if (option)
		return fail(
			"its %s differs from that of the profiles before it, so their calls do not add up",
			option);
	sum->slower_than_ns = run->slower_than_ns;
	sum->own = run->own && (first || sum->own);
	agree(&sum->pids, &run->pids, first, various);
	agree(&sum->comms, &run->comms, first, various);
	agree(&sum->cpus, &run->cpus, first, various);
	agree(&sum->cgroup, &run->cgroup, first, various);
	agree(&sum->within, &run->within, first, NULL);
	return 0;
}

static void add_warnings(struct profile *sum, const struct profile *run)
{
	for (u32 i = 0; i < run->warnings.nr; i++)
		merge_warning(&sum->warnings, run->warnings.items[i]);
	if (run->nr_trace || run->nr_drill)
		merge_warning(
			&sum->warnings,
			"Traces and drill paths belong to one run, and were left out.");
	if (!sum->overload.limit_percent)
		sum->overload = run->overload;
}

static int add_run(struct merge *merge, struct profile *run, const char *path)
{
	struct profile *sum = merge->sum;
	bool first = !sum->runs;

	if (profile_is_answer(run))
		return fail(
			"an answer of 'why' has no calls to add up or compare; save profiles with the 'record' command that it ends with");
	if (!first && sum->nr_functions && run->nr_functions &&
	    profile_has_lines(sum) != profile_has_lines(run))
		return fail(
			"profiles from 'calls' and from 'record' do not add up; keep them apart");
	if (!first && sum->redacted != run->redacted)
		return fail(
			"redacted profiles do not add up with others; merge the originals, and redact the sum");
	sum->redacted = run->redacted;
	if (add_filters(&sum->filters, &run->filters, first) ||
	    add_functions(merge, run, path))
		return -1;
	add_tree(merge, run);
	add_warnings(sum, run);
	for (u32 i = 0; i < run->nr_gaps; i++)
		profile_gap_add(sum, &run->gaps[i]);
	agree(&sum->collector, &run->collector, first, NULL);
	agree(&sum->engine, &run->engine, first, NULL);
	agree(&sum->host, &run->host, first, NULL);
	agree(&sum->release, &run->release, first, NULL);
	agree(&sum->command, &run->command, first, NULL);
	agree(&sum->clock, &run->clock, first, NULL);
	sum->cpus = first || sum->cpus == run->cpus ? run->cpus : 0;
	sum->sample = max(sum->sample, run->sample);
	sum->start_ns = min(sum->start_ns - 1, run->start_ns - 1) + 1;
	sum->duration_ns = profile_sum(sum->duration_ns, run->duration_ns);
	sum->runs = min(sum->runs + (run->runs ?: 1), (u32)INT32_MAX);
	return 0;
}

int merge_take(struct merge *merge, struct profile *run, const char *path)
{
	int err;

	if (!merge->sum)
		merge->sum = profile_new();
	merge->files++;
	err = add_run(merge, run, path);
	profile_free(run);
	return err ? fail("%s: %s", path, error_message()) : 0;
}

static int add_file(struct merge *merge, const char *path)
{
	struct profile *run = merge->read(path);

	return run ? merge_take(merge, run, path) : -1;
}

static int is_profile(const struct dirent *entry)
{
	return !fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD);
}

int merge_add(struct merge *merge, const char *path, const char *skip)
{
	struct dirent **entries;
	int nr, added = 0, err = 0;
	struct stat st;

	if (stat(path, &st) || !S_ISDIR(st.st_mode))
		return add_file(merge, path);
	nr = scandir(path, &entries, is_profile, versionsort);
	if (nr < 0)
		return fail("%s: %m", path);
	for (int i = 0; i < nr; i++) {
		__autofree char *file =
			xasprintf("%s%s%s", path,
				  strchr(path, '\0')[-1] == '/' ? "" : "/",
				  entries[i]->d_name);

		if (!err && !(skip && same_inode(file, skip))) {
			err = add_file(merge, file);
			added++;
		}
		free(entries[i]);
	}
	free(entries);
	return added ? err :
		       fail("%s: the folder has no profiles; name them *.json",
			    path);
}

const struct profile *merge_finish(struct merge *merge)
{
	profile_finish(merge->sum);
	return merge->sum;
}

void merge_release(struct merge *merge)
{
	for (u32 i = 0; i < merge->nr_builds; i++) {
		free(merge->builds[i].build_id);
		free(merge->builds[i].path);
	}
	free(merge->builds);
	intern_release(&merge->functions);
	intern_release(&merge->nodes);
	intern_release(&merge->objects);
	profile_free(merge->sum);
}
