#include "ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) long prepend(struct ledger *ledger, struct entry *entry, const char *note)
{
	entry->next = ledger->first;
	entry->amount = (long)strlen(note);
	ledger->first = entry;
	book(ledger, entry);
	return books.latest;
}

int main(int count, char **words)
{
	struct ledger *ledger = count > 9 ? (struct ledger *)calloc(1, sizeof(*ledger)) : &books;
	for (int i = 0; i < count; i++)
		prepend(ledger, (struct entry *)calloc(1, sizeof(struct entry)), words[i]);
	printf("%ld\n", balance(ledger));
	return 0;
}
