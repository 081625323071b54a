/* Tukey and McLaughlin's interval for a trimmed mean, on the logarithms of the ratios. A run that another program
 * disturbed would widen the interval of a plain mean until it showed nothing. */
#include "base/paired.h"

#include "base/vec.h"

#include <math.h>

/* The usual share to trim from each end: it costs little where the noise is normal. */
enum { TRIMMED_ONE_IN = 5, BISECTIONS = 60 };

/* The mass within sqrt(degrees) * tan(angle) of zero, which for whole degrees is a finite series. */
static double student_mass(size_t degrees, double angle)
{
	double sum = 0, term = degrees % 2 ? cos(angle) : 1;
	for (size_t power = degrees % 2; power + 2 <= degrees; power += 2) {
		sum += term;
		term *= cos(angle) * cos(angle) * (double)(power + 1) / (double)(power + 2);
	}
	return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_bound(size_t degrees_of_freedom, double confidence)
{
	double low = 0, high = M_PI_2;
	for (unsigned i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;
		*(student_mass(degrees_of_freedom, middle) < confidence ? &low : &high) = middle;
	}
	return sqrt((double)degrees_of_freedom) * tan(low);
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static double mean_of(const double *values, size_t count)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += values[i];
	return count ? sum / (double)count : 0;
}

struct paired_change paired_change_of(const double *old, const double *new, size_t pairs, double confidence)
{
	AUTO_FREE double *logs = memory_zeroed(pairs, sizeof(*logs));
	for (size_t i = 0; i < pairs; i++)
		logs[i] = log(new[i] / old[i]);
	qsort(logs, pairs, sizeof(*logs), by_value);
	size_t trimmed = pairs / TRIMMED_ONE_IN, kept = pairs - 2 * trimmed;
	double centre = mean_of(logs + trimmed, kept);
	if (pairs < 2)
		return (struct paired_change){expm1(centre), -1, INFINITY, INFINITY, pairs};
	for (size_t i = 0; i < trimmed; i++) {
		logs[i] = logs[trimmed];
		logs[pairs - 1 - i] = logs[pairs - 1 - trimmed];
	}
	double mean = mean_of(logs, pairs), squares = 0;
	for (size_t i = 0; i < pairs; i++)
		squares += (logs[i] - mean) * (logs[i] - mean);
	double error = sqrt(squares / (double)(kept * (kept - 1)));
	double margin = student_bound(kept - 1, confidence) * error;
	return (struct paired_change){expm1(centre), expm1(centre - margin), expm1(centre + margin),
	                              error * sqrt((double)pairs), pairs};
}

double geometric_mean(const double *values, size_t count)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += log(values[i]);
	return count ? exp(sum / (double)count) : 0;
}
