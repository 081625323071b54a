/* The long options of the last release. Its abbreviations keep their meaning, whatever has been added since. */
#pragma once
#include <stdbool.h>

bool option_was_released(const char *command, const char *name);
