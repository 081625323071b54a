#include "cli/held_output.h"

#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* About ten thousand lines: more than most terminals can scroll back, and still quick to print over ssh. */
enum { KEPT_MIB = 1, KEPT_SIZE = KEPT_MIB << 20 };

struct error *held_output_open(struct held_output *held)
{
	held->file = tmpfile();
	if (!held->file)
		return error_cure(error_system(errno, "cannot make a file in /tmp for the command's output"),
		                  "send it elsewhere with 2>FILE");
	fcntl(fileno(held->file), F_SETFD, FD_CLOEXEC);
	return NULL;
}

static off_t start_of_kept(const struct held_output *held)
{
	struct stat status = {0};
	fstat(fileno(held->file), &status);
	return MAX(status.st_size, KEPT_SIZE) - KEPT_SIZE;
}

static void *trim_each_second(void *context)
{
	struct held_output *held = context;
	struct timespec until;
	do {
		fallocate(fileno(held->file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start_of_kept(held));
		clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_sec++;
	} while (sem_clockwait(&held->stop, CLOCK_MONOTONIC, &until) != 0);
	return NULL;
}

void held_output_start_trimming(struct held_output *held)
{
	sem_init(&held->stop, 0, 0);
	held->trimmer = workers_start_behind(trim_each_second, held);
}

void held_output_release(struct held_output *held)
{
	sem_post(&held->stop);
	pthread_join(held->trimmer, NULL);
	sem_destroy(&held->stop);
	off_t start = start_of_kept(held);
	AUTO_FREE char *bytes = memory_resize(NULL, KEPT_SIZE, 1);
	ssize_t size = pread(fileno(held->file), bytes, KEPT_SIZE, start);
	fwrite(bytes, 1, (size_t)MAX(size, 0), stderr);
	if (start)
		fprintf(stderr,
		        "\nhotfield: note: that is the last %d MiB of the command's output; 2>FILE keeps all of it\n",
		        KEPT_MIB);
	fclose(held->file);
}
