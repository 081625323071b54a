#include "fuzz.h"

#include "base/hash.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const struct workers one_worker = {.count = 1};

static volatile uint64_t sink;

const char *as_file(struct span bytes)
{
	static int descriptor = -1;
	static char path[32];
	if (descriptor < 0) {
		descriptor = memfd_create("input", 0);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
	}
	EXPECT(pwrite(descriptor, bytes.bytes, bytes.size, 0) == (ssize_t)bytes.size);
	EXPECT(ftruncate(descriptor, (off_t)bytes.size) == 0);
	return path;
}

bool succeeded(struct error *error)
{
	EXPECT(!error || error->message[0]);
	bool is_success = !error;
	error_free(error);
	return is_success;
}

void read_bytes(struct span bytes)
{
	sink = hash_bytes(bytes.bytes, bytes.size);
}

void read_text(const char *text)
{
	if (text)
		sink = strlen(text);
}
