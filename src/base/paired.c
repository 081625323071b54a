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

struct trimmed {
	double centre;
	double squares; /* About their mean, of all values with the trimmed ones drawn in to the nearest that is kept.
	                 */
	size_t kept;
};

static struct trimmed trimmed_of(const double *given, size_t count)
{
	AUTO_FREE double *values = memory_zeroed(count, sizeof(*values));
	for (size_t i = 0; i < count; i++)
		values[i] = given[i];
	qsort(values, count, sizeof(*values), by_value);
	size_t trimmed = count / TRIMMED_ONE_IN, kept = count - 2 * trimmed;
	struct trimmed result = {mean_of(values + trimmed, kept), 0, kept};
	for (size_t i = 0; i < trimmed; i++) {
		values[i] = values[trimmed];
		values[count - 1 - i] = values[count - 1 - trimmed];
	}
	double mean = mean_of(values, count);
	for (size_t i = 0; i < count; i++)
		result.squares += (values[i] - mean) * (values[i] - mean);
	return result;
}

struct paired_change paired_change_of(const double *old, const double *new, size_t pairs, double confidence)
{
	AUTO_FREE double *logs = memory_zeroed(pairs, sizeof(*logs));
	for (size_t i = 0; i < pairs; i++)
		logs[i] = log(new[i] / old[i]);
	struct trimmed ratios = trimmed_of(logs, pairs);
	if (pairs < 2)
		return (struct paired_change){expm1(ratios.centre), -1, INFINITY, INFINITY, pairs};
	double error = sqrt(ratios.squares / (double)(ratios.kept * (ratios.kept - 1)));
	double margin = student_bound(ratios.kept - 1, confidence) * error;
	return (struct paired_change){expm1(ratios.centre), expm1(ratios.centre - margin),
	                              expm1(ratios.centre + margin), error * sqrt((double)pairs), pairs};
}

/* Yuen and Dixon's form of it for two groups, which takes their spread to be the same. */
struct unpaired_change unpaired_change_of(const double *old, size_t old_count, const double *new, size_t new_count,
                                          double confidence)
{
	struct trimmed a = trimmed_of(old, old_count), b = trimmed_of(new, new_count);
	size_t degrees = a.kept + b.kept - 2;
	if (!degrees)
		return (struct unpaired_change){a.centre, b.centre, INFINITY};
	double variance = (a.squares + b.squares) / (double)degrees * (1 / (double)a.kept + 1 / (double)b.kept);
	return (struct unpaired_change){a.centre, b.centre, student_bound(degrees, confidence) * sqrt(variance)};
}

double geometric_mean(const double *values, size_t count)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += log(values[i]);
	return count ? exp(sum / (double)count) : 0;
}
