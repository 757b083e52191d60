// SPDX-License-Identifier: GPL-2.0-only

#include <math.h>

#include "profile/noise.h"

/* Even runs that agree to the nanosecond prove no change below this. */
#define LEAST_PERCENT 1

/* Welford's method, which stays exact when the runs are nearly equal. */
void spread_add(struct spread *spread, double value)
{
	double distance = value - spread->mean;

	spread->mean += distance / ++spread->runs;
	spread->squares += distance * (value - spread->mean);
}

/* Student's t that chance passes once in 1,000 times, in either direction. */
static double student(double freedom)
{
	static const double few[] = { 636.6, 31.60, 12.92, 8.610, 6.869,
				      5.959, 5.408, 5.041, 4.781, 4.587 };

	if (freedom <= ARRAY_SIZE(few))
		return few[(int)freedom - 1];
	/* The start of its series in 1 / freedom. */
	return 3.291 + 9.73 / freedom + 32 / (freedom * freedom);
}

static double hit_variance(const u64 *histogram)
{
	double count = 0, sum = 0, squares = 0;

	for (u32 i = 0; histogram && i < LT_NR_BUCKETS; i++) {
		double ns = (lt_bucket_start_ns(i) + lt_bucket_start_ns(i + 1) -
			     1) /
			    2.0;

		count += histogram[i];
		sum += histogram[i] * ns;
		squares += histogram[i] * ns * ns;
	}
	return count > 1 ? fmax(squares - sum * sum / count, 0) / (count - 1) :
			   0;
}

/* Of the mean, from how hits vary, and from whether a call has one at all. */
static double variance_within(const struct evidence *e)
{
	double rate = (double)e->hits / e->calls, hit_ns, per_call;

	if (!e->times || !e->hits)
		return 0;
	hit_ns = (double)profile_outer_ns(e->times) / e->hits;
	per_call = rate * hit_variance(e->times->histogram);
	if (rate < 1)
		per_call += rate * (1 - rate) * hit_ns * hit_ns;
	return per_call / e->calls;
}

static double calibration_ns(const struct evidence *e)
{
	return (double)e->noise_ns * e->hits / e->calls;
}

double noise_limit_ns(const struct evidence *a, const struct evidence *b)
{
	const struct spread *x = &a->spread, *y = &b->spread;
	double freedom = x->runs + y->runs - 2.0;
	bool enough = x->runs + y->runs >= NOISE_LEAST_RUNS;
	double percent = enough ? LEAST_PERCENT : NOISE_ASSUMED_PERCENT;
	double limit_ns = fmax(x->mean * percent / 100, 1);

	limit_ns = fmax(limit_ns, calibration_ns(a) + calibration_ns(b));
	limit_ns = fmax(limit_ns, student(INFINITY) * sqrt(variance_within(a) +
							   variance_within(b)));
	if (enough)
		limit_ns =
			fmax(limit_ns,
			     student(freedom) *
				     sqrt((x->squares + y->squares) / freedom *
					  (1.0 / x->runs + 1.0 / y->runs)));
	return limit_ns;
}
