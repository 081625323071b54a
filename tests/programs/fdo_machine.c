/* A small bytecode machine with what profiles are for: biased branches, cold paths, inlining, an indirect call that
 * has a favourite target, and a loop that is unrolled. It runs argv[1] rounds and prints a checksum. */
#include <stdio.h>
#include <stdlib.h>

enum { CODE_SIZE = 512, TABLE_SIZE = 64 };
enum opcode { ADD, MIX, APPLY, SUM, FAIL };

static unsigned char code[CODE_SIZE];
unsigned table[TABLE_SIZE];

static inline unsigned rotate(unsigned value, unsigned by)
{
	return value << by | value >> (32 - by);
}

static inline unsigned mix(unsigned value)
{
	if (value % 61 == 0)
		table[value % TABLE_SIZE] ^= value;
	return rotate(value * 2654435761U, 7);
}

unsigned usual(unsigned value)
{
	return mix(value) + 1;
}

unsigned unusual(unsigned value)
{
	return value / 3;
}

unsigned (*handlers[])(unsigned) = {usual, unusual};

__attribute__((noinline)) unsigned sum(unsigned count)
{
	unsigned total = 0;
	for (unsigned i = 0; i < count; i++)
		total += table[i] * i;
	return total;
}

__attribute__((noinline)) unsigned never_runs(unsigned value)
{
	return (unsigned)printf("bad opcode at %u\n", value);
}

__attribute__((noinline)) unsigned interpret(unsigned value)
{
	for (unsigned at = 0; at < CODE_SIZE; at++) {
		if (code[at] >= FAIL) {
			value = never_runs(at) + never_runs(value);
			continue;
		}
		if (code[at] == ADD)
			value += at;
		else if (code[at] == MIX)
			value = mix(value);
		else if (code[at] == APPLY)
			value = handlers[value % 50 == 0](value);
		else
			value ^= sum(TABLE_SIZE - value % 8);
	}
	return value;
}

int main(int count, char **arguments)
{
	unsigned value = 1;
	for (unsigned at = 0; at < CODE_SIZE; at++)
		code[at] = at % 32 == 0 ? SUM : rotate(at * 2654435761U, 9) % SUM;
	for (long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 1; rounds > 0; rounds--)
		value = interpret(value + (unsigned)rounds);
	printf("%u\n", value);
	return 0;
}
