/* The version of the JSON and CSV that hotfield writes and reads back. */
#pragma once

/* It rises when a member is removed or changes its meaning, not when one is added. */
enum { JSON_SCHEMA_VERSION = 1 };
