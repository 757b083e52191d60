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

static FILE *open_text(struct plan_text *plan)
{
	*plan = (struct plan_text){};
	return xopen_memstream(&plan->text, &plan->len);
}

static void write_header(FILE *out)
{
	fprintf(out, "linetimes-plan version=%d\n", LT_PLAN_VERSION);
}

int plan_text_make(struct plan_text *plan, struct planner *planner,
		   const struct plan_target *targets, size_t nr)
{
	FILE *out = open_text(plan);
	int ret = 0;

	write_header(out);
	for (size_t i = 0; i < nr && !ret; i++) {
		progress_show("planning %s", targets[i].name);
		ret = planner_write(planner, targets[i].name,
				    &targets[i].options, out);
	}
	progress_clear();
	fputs("end\n", out);
	fclose(out);
	if (!ret)
		return parse(plan, "the plan");
	plan_text_release(plan);
	return -1;
}

int plan_text_read(struct plan_text *plan, const char *path)
{
	*plan = (struct plan_text){};
	plan->text = input_read(path, LT_MAX_PLAN_BYTES, &plan->len);
	return plan->text ? parse(plan, input_name(path)) : -1;
}

/* A plan that parses has exactly one line that starts with "end". */
static size_t bytes_before_end(const char *text)
{
	const char *line = text;

	while (strncmp(line + strspn(line, " \t\r"), "end", strlen("end")))
		line = strchr(line, '\n') + 1;
	return line - text;
}

static void write_part(FILE *out, const struct plan_part *part)
{
	const char *text = part->plan.text;
	const char *function = strstr(text, "\nfunction ") + 1;
	const char *body = strchr(function, '\n');

	fwrite(function, 1, body - function, out);
	if (part->within != LT_NONE)
		fprintf(out, " within=%u", part->within);
	fwrite(body, 1, text + bytes_before_end(text) - body, out);
}

int plan_text_join(struct plan_text *whole, const struct plan_part *parts,
		   size_t nr)
{
	FILE *out = open_text(whole);

	write_header(out);
	for (size_t i = 0; i < nr; i++)
		write_part(out, &parts[i]);
	fputs("end\n", out);
	fclose(out);
	return parse(whole, "the plan");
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
	out = open_text(whole);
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
	lt_plan_free(plan->plan);
	free(plan->text);
	*plan = (struct plan_text){};
}
