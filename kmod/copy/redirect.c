// SPDX-License-Identifier: GPL-2.0-only
/*
 * Leads calls to the gates. A direct call costs least, but a function takes only one,
 * which BPF may have, and each takes long to set up. The other way is that of live
 * patches: a callback changes the address at which the function goes on.
 */

#include <linux/ftrace.h>
#include <linux/sort.h>

#include "copy/copy.h"

struct route {
	unsigned long from, to;
};

struct lt_redirect {
	struct ftrace_ops ops;
	bool direct;
	unsigned int nr;
	struct route routes[];
};

static int compare_routes(const void *pa, const void *pb)
{
	const struct route *a = pa, *b = pb;

	return (a->from > b->from) - (a->from < b->from);
}

/* It calls nothing, since any function may be a target. */
static void notrace divert(unsigned long ip, unsigned long parent_ip,
			   struct ftrace_ops *ops, struct ftrace_regs *fregs)
{
	const struct lt_redirect *r = container_of(ops, typeof(*r), ops);
	const struct route *route = r->routes;
	unsigned int nr;

	for (nr = r->nr; nr > 1; nr -= nr / 2)
		if (route[nr / 2].from <= ip)
			route += nr / 2;
	if (route->from == ip)
		instruction_pointer_set(ftrace_get_regs(fregs), route->to);
}
NOKPROBE_SYMBOL(divert);

static int set_filter(struct lt_redirect *r)
{
	unsigned long *ips = lt_calloc(r->nr, sizeof(*ips));
	unsigned int i;
	int err;

	if (!ips)
		return -ENOMEM;
	for (i = 0; i < r->nr; i++)
		ips[i] = r->routes[i].from;
	err = ftrace_set_filter_ips(&r->ops, ips, r->nr, 0, 0);
	kvfree(ips);
	return err;
}

static int start(struct lt_redirect *r)
{
	int err = set_filter(r);

	if (err)
		return err;
	if (r->direct)
		return lt_compat_register_direct(&r->ops, r->routes->from,
						 r->routes->to);
	r->ops.func = divert;
	r->ops.flags |= FTRACE_OPS_FL_SAVE_REGS | FTRACE_OPS_FL_IPMODIFY |
			FTRACE_OPS_FL_PERMANENT;
	return register_ftrace_function(&r->ops);
}

static void free_redirect(struct lt_redirect *r)
{
	ftrace_free_filter(&r->ops);
	kvfree(r);
}

/* Hooks @nr bodies, all or none. Only a single one can be @direct. */
struct lt_redirect *lt_redirect_start(const struct lt_unit *unit,
				      const struct lt_unit_body *bodies,
				      unsigned int nr, bool direct)
{
	struct lt_redirect *r = lt_calloc(1, struct_size(r, routes, nr));
	unsigned int i;
	int err;

	if (!r)
		return ERR_PTR(-ENOMEM);
	r->direct = direct;
	r->nr = nr;
	for (i = 0; i < nr; i++)
		r->routes[i] = (struct route){
			bodies[i].hook,
			(unsigned long)unit->code +
				(direct ? bodies[i].gate : bodies[i].redirect)
		};
	sort(r->routes, nr, sizeof(*r->routes), compare_routes, NULL);
	err = start(r);
	if (!err)
		return r;
	free_redirect(r);
	return ERR_PTR(err);
}

/* After a failure, as when ftrace has shut itself down, calls may still be led away. */
int lt_redirect_stop(struct lt_redirect *r)
{
	int err = r->direct ?
			  lt_compat_unregister_direct(&r->ops, r->routes->from,
						      r->routes->to) :
			  unregister_ftrace_function(&r->ops);

	if (!err)
		free_redirect(r);
	return err;
}

/*
 * Waits for each task that runs, or was preempted, in a gate or a stamp. The idle task
 * needs the first of these, as for ftrace's own trampolines.
 */
void lt_redirect_synchronize(void)
{
	synchronize_rcu_tasks_rude();
	synchronize_rcu_tasks();
}
