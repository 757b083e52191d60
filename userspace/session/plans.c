// SPDX-License-Identifier: GPL-2.0-only

#include "session/plans.h"
#include "session/progress.h"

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

void plan_text_release(struct plan_text *plan)
{
	if (plan->plan)
		lt_plan_free(plan->plan);
	free(plan->text);
	*plan = (struct plan_text){};
}
