/* What every unit test includes. */
#pragma once
#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

void assert_succeeds(struct error *error);
/* Frees the error. */
void assert_fails_with(struct error *error, const char *part_of_message);
