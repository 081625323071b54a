/* Holds what a command prints while the browser has the terminal. It is a file and not a pipe, so that the command
 * never waits for it and may outlive us. Only the end is kept, so that it cannot fill the disk. */
#pragma once
#include "base/error.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

struct held_output {
	FILE *file;
	pthread_t trimmer;
	sem_t stop;
};

MUST_CHECK struct error *held_output_open(struct held_output *held);
/* Starts a thread, so it comes after the fork. */
void held_output_start_trimming(struct held_output *held);
/* Prints it on standard error, and closes it. */
void held_output_release(struct held_output *held);
