// SPDX-License-Identifier: GPL-2.0-only

#include "session/plans.h"
#include "session/progress.h"
#include "session/ruler.h"

static int parse(struct plan_text *plan, const char *name)
{
	char error[LT_ERROR_SIZE];

	if (!lt_plan_parse(&plan->plan, plan->text, plan->len, error))
		return 0;
	plan->plan = NULL;
	plan_text_release(plan);
	return fail("%s: %s", name, error);
}

int plan_text_make(struct plan_text *plan, struct planner *planner,
		   const struct plan_target *targets, size_t nr)
{
	FILE *out;
	int ret = 0;

	*plan = (struct plan_text){};
	out = open_memstream(&plan->text, &plan->len);
	if (!out)
		return fail("out of memory");
	fprintf(out, "linetimes-plan version=%d\n", LT_PLAN_VERSION);
	for (size_t i = 0; i < nr && !ret; i++) {
		progress_show("planning %s", targets[i].name);
		ret = planner_write(planner, targets[i].name,
				    &targets[i].options, out);
	}
	progress_clear();
	fputs("end\n", out);
	if (fclose(out))
		ret = fail("out of memory");
	if (!ret)
		return parse(plan, "the plan");
	plan_text_release(plan);
	return -1;
}

int plan_text_read(struct plan_text *plan, const char *path)
{
	*plan = (struct plan_text){};
	plan->text = file_read(strcmp(path, "-") ? path : "/dev/stdin",
			       LT_MAX_PLAN_BYTES, &plan->len);
	return plan->text ? parse(plan, path) : -1;
}

/* A plan that parses has exactly one line that starts with "end". */
static size_t bytes_before_end(const char *text)
{
	const char *line = text;

	while (strncmp(line + strspn(line, " \t\r"), "end", strlen("end")))
		line = strchr(line, '\n') + 1;
	return line - text;
}

int plan_text_add_ruler(struct plan_text *whole, const struct plan_text *plan)
{
	bool any_user = false;
	FILE *out;

	for (u32 i = 0; i < plan->plan->nr_functions; i++) {
		if (plan->plan->functions[i].ruler)
			return fail(
				"the plan has ruler=1, which only the tool may add; make it again with 'linetimes plan'");
		any_user |= plan->plan->functions[i].user;
	}
	*whole = (struct plan_text){};
	out = open_memstream(&whole->text, &whole->len);
	if (!out)
		return fail("out of memory");
	fwrite(plan->text, 1,
	       any_user ? bytes_before_end(plan->text) : plan->len, out);
	if (any_user) {
		ruler_write_plan(out);
		fputs("end\n", out);
	}
	fclose(out);
	return parse(whole, "the plan");
}

void plan_text_release(struct plan_text *plan)
{
	if (plan->plan)
		lt_plan_free(plan->plan);
	free(plan->text);
	*plan = (struct plan_text){};
}
