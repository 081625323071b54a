#define LIBRARY
#include "fdo_shapes.cc"
