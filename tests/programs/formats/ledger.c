#include "ledger.h"

#include <stdlib.h>

struct ledger books;

/* Never called: with --gc-sections its DWARF describes code that is not there. */
long audit(const struct entry *entry)
{
	long sum = 0;
	for (; entry; entry = entry->next)
		sum += booked_at(entry) * entry->amount;
	return sum;
}

__attribute__((noinline)) long balance(struct ledger *ledger)
{
	for (struct entry *entry = ledger->first; entry; entry = entry->next) {
		if (entry->amount < 0)
			abort();
		book(ledger, entry);
	}
	return ledger->total;
}
