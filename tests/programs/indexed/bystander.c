struct unrelated {
	long first, second;
} unrelated;
