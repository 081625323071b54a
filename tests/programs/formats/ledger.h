/* A small program of two units, in C that is also C++, for comparing debug formats and linker layouts. */
#pragma once

struct stamp {
	long seconds;
	int zone;
};

struct entry {
	struct entry *next;
	long amount;
	struct stamp booked;
	char note[24];
};

struct ledger {
	struct entry *first;
	long total;
	long latest;
};

extern struct ledger books;

static inline long booked_at(const struct entry *entry)
{
	return entry->booked.seconds + entry->booked.zone;
}

static inline void book(struct ledger *ledger, const struct entry *entry)
{
	ledger->total += entry->amount;
	if (booked_at(entry) > ledger->latest)
		ledger->latest = booked_at(entry);
}

long balance(struct ledger *ledger);
long audit(const struct entry *entry);
