#define LIBRARY
#include "fdo_shapes.cc" // NOLINT(bugprone-suspicious-include): a second unit of the same code.
