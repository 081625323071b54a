/* Loads ./code.so, does something to its text, waits for a byte of input, and runs touch() from that place.
 *     text_mover anonymous|memfd|unlinked|unload SIZE */
#define _GNU_SOURCE
#include "probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words)
{
	void *library = dlopen("./code.so", RTLD_NOW);
	void (*touch)(char *) = library && count == 3 ? dlsym(library, "touch") : NULL;
	if (!touch)
		return 1;
	size_t page = getpagesize(), size = strtoul(words[2], NULL, 0);
	char *text = (char *)touch - (uintptr_t)touch % page, copy[page];
	memcpy(copy, text, page);
	if (strcmp(words[1], "unload") == 0)
		dlclose(library);
	int file = strcmp(words[1], "memfd") == 0 ? memfd_create("text", 0) : -1;
	if (strcmp(words[1], "unlinked") == 0)
		file = open(".", O_TMPFILE | O_RDWR, 0600);
	if (file >= 0 && ftruncate(file, (off_t)size) != 0)
		return 1;
	if (mmap(text, size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file,
	         0) != text)
		return 1;
	memcpy(text, copy, page);
	mprotect(text, size, PROT_READ | PROT_EXEC);
	puts("ready");
	fflush(stdout);
	getchar();
	EACH_PAGE(fresh, (char *)fresh_pages())
	touch(fresh);
	return 0;
}
