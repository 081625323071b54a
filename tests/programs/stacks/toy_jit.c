/* A JIT compiler of one function, which it runs as "first" and then, at the same address, as "second".
 *     toy_jit map|dump */
#include "probe.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* sub $24,%rsp; movb $1,(%rdi); add $24,%rsp; ret: it has no frame pointer. */
static const uint8_t code[] = {0x48, 0x83, 0xec, 24, 0xc6, 0x07, 1, 0x48, 0x83, 0xc4, 24, 0xc3};

static FILE *open_log(int is_dump)
{
	char path[64];
	snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	FILE *log = fopen(path, "w+");
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62, 0, getpid()};
	if (log && is_dump) {
		fwrite(header, sizeof(header), 1, log);
		ESCAPE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(log), 0));
	}
	return log;
}

static void log_load(FILE *log, const void *text, const char *name, uint64_t number)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t address = (uintptr_t)text, size = 7 * sizeof(uint64_t) + strlen(name) + 1 + sizeof(code);
	uint64_t time = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
	const uint64_t fields[] = {size << 32,   time,  getpid() * UINT64_C(0x100000001), address, address,
	                           sizeof(code), number};
	fwrite(fields, sizeof(fields), 1, log);
	fwrite(name, strlen(name) + 1, 1, log);
	fwrite(code, sizeof(code), 1, log);
}

FRAME void run(void (*function)(char *))
{
	EACH_PAGE(page, (char *)fresh_pages())
	function(page);
}

int main(int count, char **words)
{
	int is_dump = count > 1 && strcmp(words[1], "dump") == 0;
	void *text = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *log = open_log(is_dump);
	if (!log)
		return 1;
	probe_start();
	memcpy(text, code, sizeof(code));
	if (is_dump)
		log_load(log, text, "first", 0);
	else
		fprintf(log, "%lx %zx first\n", (unsigned long)text, sizeof(code));
	fflush(log);
	run(text);
	/* It lives until the test has seen the recorder take note of it. */
	if (count > 2 && (puts("ready") < 0 || fflush(stdout) || getchar() == 0))
		return 1;
	if (is_dump) {
		log_load(log, text, "second", 1);
		mprotect(text, 4096, PROT_READ | PROT_EXEC);
		run(text);
	}
	return fclose(log);
}
