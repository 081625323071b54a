/* Loops that go from one object to the next. Each function's accesses are sampled by their number. */
struct node {
	long key;
	long cold[16];
	struct node *next[2];
	long colder[13];
};

struct node *search(struct node *at, int top, long key)
{
	for (int level = top; level >= 0; level--)
		while (at->next[level] && at->next[level]->key < key)
			at = at->next[level];
	return at;
}

struct entry {
	struct entry *next;
	const char *key;
};

struct entry *look_up(struct entry *entry, char first)
{
	while (entry && entry->key[0] != first)
		entry = entry->next;
	return entry;
}

struct body {
	long mass;
};

long weigh(struct body **bodies, int count)
{
	long sum = 0;
	for (int i = 0; i < count; i++)
		sum += bodies[i]->mass;
	return sum;
}

struct holed {
	char a;
	long b;
	char c;
	long d;
	char e;
	long f;
};

long read_holed(struct holed *it)
{
	return it->b;
}

/* The store makes it load the link twice. */
struct node *search_counting(struct node *at, int level, long key, struct node **volatile *seen)
{
	while (at->next[level] && at->next[level]->key < key) {
		**seen = at;
		at = at->next[level];
	}
	return at;
}

int main(void)
{
}
