/* How much one thing differs from another, from measurements that were taken in pairs, or else in two groups. */
#pragma once
#include <stddef.h>

/* Each is the ratio of new to old, less one: -0.1 is 10% less. */
struct paired_change {
	double estimate, low, high;
	double spread; /* The standard deviation that one pair contributes, as a logarithm. */
	size_t pairs;
};

/* All values are positive. `confidence` is two-sided, as in 0.95. With under two pairs the interval is unbounded. */
struct paired_change paired_change_of(const double *old, const double *new, size_t pairs, double confidence);

struct unpaired_change {
	double old, new; /* Each group's trimmed mean. */
	double margin;   /* Of their difference. */
};

/* Neither group is empty. With one value in each, the margin is infinite. */
struct unpaired_change unpaired_change_of(const double *old, size_t old_count, const double *new, size_t new_count,
                                          double confidence);

/* The t within which, on either side of zero, Student's distribution has `confidence` of its mass. */
double student_bound(size_t degrees_of_freedom, double confidence);
double geometric_mean(const double *values, size_t count);
