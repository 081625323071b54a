/* A loop that gcc -O3 splits into a vector copy and a scalar one. */
static inline int twice(int value)
{
	return 2 * value + 1;
}

__attribute__((noipa)) void add(int *restrict sums, const int *restrict values, int count)
{
	for (int i = 0; i < count; i++)
		sums[i] += twice(values[i]);
}

int sums[103], values[103];

int main(void)
{
	for (int round = 0; round < 10000000; round++)
		add(sums, values, 103);
	return 0;
}
