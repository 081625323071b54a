/* Allocates short-lived messages. */
#include <stdlib.h>

struct message {
	long words[6];
};

static struct message *volatile latest;

int main(void)
{
	for (int i = 0; i < 3000000; i++) {
		latest = malloc(sizeof(struct message));
		free(latest);
	}
	return 0;
}
