#pragma once

/* The name as perf shows it, without parameters or hashes, for C++ and both Rust schemes. NULL for any other name,
 * and for one that would grow past 64 KB. The caller frees it. */
char *demangle(const char *name);
/* A C++ function with the types of its parameters, and without the suffix of a clone; or NULL. */
char *demangle_with_parameters(const char *name);
