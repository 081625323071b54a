/* Inside tune/: ways for flags to reach a build that does not read CFLAGS. */
#pragma once
#include "tune/lab.h"

#define WRAPPERS_FOLDER "compiler-wrappers"

/* CMake reads the variables only when it first configures a folder. Where the user's folder has one that is
 * configured already, this is the shell command that gives it the flags; else NULL. */
const char *cmake_flags_command(struct lab *lab, const char *binary);
/* Writes WRAPPERS_FOLDER into `parent`, with a script in place of each C and C++ compiler on the PATH. */
MUST_CHECK struct error *wrappers_write(struct lab *lab, const char *parent);
/* The environment that brings these flags to the compiler, by the lab's present route. */
struct setting_list settings_routed(struct lab *lab, struct setting_list settings);
